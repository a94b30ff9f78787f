import csv
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.daemon.console.plant import NEW, OTHER, finding, opened
from tests.daemon.console.served import Served
from tests.daemon.running import station

pytestmark = pytest.mark.browser
WAITING = {"a": station({"triggered": True})}
MARKUP = "<img src=x onerror=alert(1)> #?%&'"


def asks(page, question):
    expect(page.locator(".prompt strong")).to_have_text(question)


def test_an_operator_watches_keeps_a_frame_and_marks_what_was_missed(tmp_path, visit):
    absent = tmp_path / "unplugged"
    with Served(tmp_path, {MARKUP: station({"fps": 10, "side": 200, "absent_file": absent})}) as daemon:
        page = visit(daemon)
        card = page.locator(".station")
        expect(card.locator("header h2")).to_have_text(MARKUP)
        expect(card).to_contain_text(re.compile(r"Running.*Pass.*Frame rate.*Latency.*Missed frames0"))
        card.get_by_role("button", name="Keep frame").click()
        middle = "c => [...c.getContext('2d').getImageData(c.width / 2, c.height / 2, 1, 1).data]"
        assert card.locator("canvas").evaluate(middle) == [255] * 4  # the flat grey, stretched
        page.get_by_role("link", name="Review it").click()

        asks(page, "Was anything missed?")
        for key in ("m", "ArrowRight", "Shift+ArrowDown", "Enter"):
            page.keyboard.press(key)
        page.get_by_label("Label").fill("Pit <b>")
        page.keyboard.press("Enter")
        asks(page, "Was anything missed?")
        page.keyboard.press("m")
        area = page.locator(".viewer canvas").bounding_box()
        scale, left = area["height"] / 200, area["x"] + (area["width"] - area["height"]) / 2
        page.mouse.move(left + 150 * scale, area["y"] + 160 * scale)
        page.mouse.down()
        page.mouse.move(left + 120 * scale, area["y"] + 140 * scale, steps=3)
        page.mouse.up()
        expect(page.get_by_label("Label")).to_be_focused()
        page.keyboard.type("3\n")
        asks(page, "Was anything missed?")
        page.keyboard.press("Enter")
        asks(page, "This frame is reviewed")
        (frame,) = daemon.api("frames?review=complete")["frames"]
        typed, dragged, harmless = frame["calls"]
        assert (
            typed["label"] == "pit <b>"
            and typed["box"][3] > typed["box"][2]
            and typed["box"][0] > typed["box"][1]
        )
        assert (dragged["box"], harmless["decision"]) == ([120, 140, 30, 20], "confirmed")

        page.keyboard.press("Escape")
        expect(page.locator(".tile")).to_contain_text(MARKUP + "Reviewed")
        page.get_by_role("link", name="Overview").click()
        absent.touch()
        expect(card).to_contain_text(re.compile("Down.*Last: pass.*No camera"))
        assert page.errors == []
        daemon.kill()
        expect(page.get_by_role("alert")).to_contain_text("not live")
        page.close()
        page.errors[:] = [error for error in page.errors if "net::ERR_" not in error]


def test_a_pass_is_not_left_standing_while_frames_go_uninspected(tmp_path, visit):
    broken = {"at": dict.fromkeys(map(str, range(1, 600)), "raise")}
    with Served(tmp_path, {"a": station({"fps": 10}, broken)}) as daemon:
        page = visit(daemon)
        expect(page.locator(".station .chip")).to_have_text("Not inspected")
        assert daemon.station("a").verdict == "pass"
        page.close()


def test_defects_are_reviewed_by_keyboard_filtered_and_exported(tmp_path, visit):
    with opened(tmp_path / "state") as plant:
        plant.defects(
            finding(label=MARKUP), station="b", source=f"/in/{MARKUP}", time="2020-01-01T12:00:00.000000Z"
        )
        plant.defects(evidence=False)
        plant.defects(finding(area_px=10), site="grows")
        plant.defects(finding(OTHER), finding(area_px=25), site="other")
        plant.defects(finding(area_px=40), site="grows")
    with Served(tmp_path, WAITING) as daemon:
        page = visit(daemon, "defects?station=a")
        rows = page.locator("tbody tr")
        expect(rows).to_have_count(5)
        page.keyboard.press("r")
        expect(page.get_by_label("Growth")).to_contain_text("From 10 px to 40 px in 2 reports")
        expect(page.get_by_label("Finding")).to_contain_text("Area40 px")
        viewer = page.locator(".viewer")
        fitted = viewer.get_attribute("data-scale")
        viewer.hover()
        page.mouse.wheel(0, -100)
        expect(viewer).not_to_have_attribute("data-scale", fitted)
        page.keyboard.press("0")
        expect(viewer).to_have_attribute("data-scale", fitted)

        found, missed = "Found “spot”. Is that right?", "Was anything missed?"
        for key, question in [("x", missed), ("u", found), ("c", missed), ("Enter", found)]:
            page.keyboard.press(key)
            asks(page, question)
        page.keyboard.press("x")
        expect(page.locator(".prompt")).to_contain_text("1 finding to decide")
        page.keyboard.press("l")
        page.keyboard.type("dirt\n")
        asks(page, missed)
        for key, question in [("j", found), ("k", "Rejected: spot"), ("j", found)]:
            page.keyboard.press(key)
            asks(page, question)
        page.keyboard.press("j")
        expect(page.get_by_text("No picture")).to_be_visible()
        page.keyboard.press("c")
        asks(page, "Confirmed: spot")
        states = [row["review"] for row in daemon.api("defects?station=a")["defects"]]
        assert states == ["confirmed", "rejected", "relabelled", "unreviewed", "confirmed"]

        page.keyboard.press("Escape")
        expect(rows).to_have_count(1)
        page.get_by_role("button", name="Relabelled").click()
        expect(rows).to_contain_text("spot → dirt")
        page.get_by_role("link", name="Defects").click()
        expect(rows).to_have_count(6)
        page.get_by_label("Time", exact=True).select_option("Between…")
        page.get_by_label("Until").fill("2021-01-01T00:00")
        page.keyboard.press("Enter")
        expect(rows).to_have_count(1)
        page.get_by_label("Label").select_option(MARKUP)
        expect(page).to_have_url(re.compile("label="))
        expect(rows).to_contain_text(f"{MARKUP}b{MARKUP}")
        with page.expect_download() as download:
            page.get_by_role("link", name="Export CSV").click()
        with download.value.path().open(encoding="utf-8-sig") as file:
            assert [row["label"] for row in csv.DictReader(file)] == [MARKUP]
        page.close()


def test_no_slip_of_the_hand_decides_what_was_not_asked(tmp_path, visit):
    with opened(tmp_path / "state") as plant:
        plant.kept(
            finding(), finding(NEW, "dirt", fails=False), images={"plot": lambda: np.zeros((9, 9), np.uint8)}
        )
    with Served(tmp_path, WAITING) as daemon:
        page = visit(daemon, "frames")
        expect(page.locator(".tile")).to_be_visible()
        page.keyboard.press("r")
        asks(page, "Found “spot”. Is that right?")
        page.keyboard.type("m\n")
        page.get_by_label("Label").press_sequentially("1 mm crack\n")
        expect(page.locator(".boxes")).to_contain_text("1 mm crack")
        page.keyboard.press("u")
        expect(page.locator(".boxes li")).to_have_count(2)
        asks(page, "Found “spot”. Is that right?")

        page.get_by_role("button", name="Plot").click()
        page.get_by_role("button", name="Confirm").hover()
        for count in (1, 2):
            page.mouse.down(click_count=count)
            page.mouse.up(click_count=count)
            asks(page, "Was anything missed?")
        expect(page.get_by_role("button", name="Frame", exact=True)).to_have_attribute("aria-pressed", "true")
        page.keyboard.press("u")
        asks(page, "Found “spot”. Is that right?")
        assert daemon.api("frames")["frames"][0]["calls"] == []
        page.close()


def test_a_tablet_signs_in_and_follows_the_map_to_a_defect(tmp_path, visit):
    with opened(tmp_path / "state") as plant:
        plant.travel(0, 1000)
        plant.skip(400, 420)
        plant.defects(*(finding(chainage_m=n / 2) for n in range(200)), evidence=False)
        plant.defects(finding(label="squat", chainage_m=500.0))
    with Served(tmp_path, WAITING, {"token": "0123456789abcdef"}) as daemon:
        page = visit(daemon, "map", (820, 1180), has_touch=True, is_mobile=True)
        for token, text in (("wrong", "That is not the token"), ("0123456789abcdef", "Defects · 201")):
            page.get_by_label("Token").fill(token)
            page.get_by_role("button", name="Open the console").tap()
            expect(page.locator("main")).to_contain_text(text)
        expect(page.locator(".ledgers")).to_contain_text("400.00 mfor 20.00 mToo dark")
        expect(page.locator(".lane .unseen")).to_have_count(1)
        page.get_by_role("button", name="Zoom in").tap()
        page.locator(".pin circle").tap()
        asks(page, "Found “squat”. Is that right?")
        page.get_by_role("button", name="Confirm").tap()
        asks(page, "Was anything missed?")
        for path, landmark in (("", ".station"), ("defects", "table"), ("frames", ".tile"), ("map", ".lane")):
            page.goto(f"http://{daemon.bind}/#/{path}")
            expect(page.locator(landmark)).to_be_visible()
            assert page.locator("main").evaluate("main => main.scrollWidth <= main.clientWidth")
        page.reload()
        expect(page.locator(".lane")).to_be_visible()
        page.close()
