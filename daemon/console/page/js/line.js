// The daemon's status and the defects' counts, which the top bar shows and the pages share.

import { get, poll } from "./api.js";
import { compact, counted, sentence, whole } from "./format.js";

export const line = Object.assign(new EventTarget(), { status: null, counts: [], mapped: [] });

const [health, alert, unreviewed] = ["health", "alert", "unreviewed"].map((id) =>
  document.getElementById(id),
);

export const stationNames = () =>
  [
    ...new Set([...Object.keys(line.status?.stations ?? {}), ...line.counts.map((row) => row.station)]),
  ].sort();

function report(tone, text, troubles) {
  health.dataset.tone = tone;
  health.textContent = text;
  alert.textContent = troubles
    .filter(Boolean)
    .map((trouble) => `${sentence(trouble)}.`)
    .join(" ");
  alert.hidden = !alert.textContent;
}

async function readStatus() {
  const status = await get("status").catch(() => null);
  document.body.classList.toggle("offline", !status);
  if (!status)
    return report("bad", "No connection", ["the daemon does not answer, so what you see is not live"]);
  const states = Object.values(status.stations).map((station) => station.state);
  const running = states.filter((state) => state === "running").length;
  const all = counted(states.length, "station");
  report(
    status.healthy ? "good" : states.includes("down") ? "bad" : "warn",
    `${running === states.length ? all : `${whole(running)} of ${all}`} running`,
    [
      status.storage !== "ok" && status.storage,
      status.reload_error && `the last reload was refused: ${status.reload_error}`,
    ],
  );
  line.status = status;
  line.dispatchEvent(new Event("status"));
}

export async function readCounts() {
  const { counts, mapped, unindexed } = await get("summary");
  const waiting = counts.reduce((sum, row) => sum + (row.review === "unreviewed" ? row.count : 0), 0);
  unreviewed.textContent = compact(waiting);
  unreviewed.hidden = !waiting;
  Object.assign(line, { counts, mapped });
  line.dispatchEvent(new Event("counts"));
  if (unindexed) return 200; // the journal is indexed only as fast as it is asked for
}

export async function watchLine() {
  await Promise.allSettled([readStatus(), readCounts()]);
  const { signal } = new AbortController();
  poll(signal, 1000, readStatus);
  poll(signal, 2000, readCounts);
}
