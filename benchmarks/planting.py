"""Plants faults in photos of real boards, and photographs them again in a fresh pose and light."""

from functools import cache

import cv2
import numpy as np

NOT_PARTS = {"pads", "pins", "test_point", "label", "unknown"}
POLARISED = {"ic", "diode", "electrolytic_capacitor", "transistor"}
SHORTEST_PX = 12
FAULTS = {
    "inpainted": "missing_part",
    "bare board pasted": "missing_part",
    "other kind": "wrong_part",
    "shifted": "shifted_part",
    "turned 20-90": "rotated_part",
    "added": "extra_part",
    "turned 180": "rotated_part",
    "look-alike": "wrong_part",
}
MORE_FAULTS = {
    "painted over": "missing_part",
    "pads pasted": "missing_part",
    "added on pads": "extra_part",
    "recoloured": "wrong_part",
    "turned 10-25": "rotated_part",
    "marked anew": "wrong_part",
    "shifted 5-12": "shifted_part",
    "shifted far": "shifted_part",
}


def window(box, margin=0):
    x, y, width, height = box
    return np.s_[max(y - margin, 0) : y + height + margin, max(x - margin, 0) : x + width + margin]


class Planter:
    """`parts` are the photo's `Truth`s. Nothing here looks at what the comparison can see."""

    def __init__(self, photo, parts, rng):
        self.photo, self.all_parts, self.rng = photo, parts, rng
        self.taken = np.zeros(photo.shape[:2], np.uint8)
        for part in parts:
            self.taken[window(part.box, 2)] = 1
        self.parts = [p for p in parts if p.label not in NOT_PARTS and max(p.box[2:]) >= SHORTEST_PX]
        self.centres = np.array([np.add(p.box[:2], np.divide(p.box[2:], 2)) for p in self.parts], np.float32)
        self.hull = cv2.convexHull(self.centres)

    def another(self):
        """As if from the same line: each part a little displaced, turned, and lighter or darker."""
        image = self.photo.copy()
        for part in self.parts:
            crop, spread = self.photo[window(part.box)], min(1.5, 60 / max(part.box[2:]))
            matrix = cv2.getRotationMatrix2D(
                np.divide(crop.shape[1::-1], 2), self.rng.uniform(-spread, spread), 1
            )
            matrix[:, 2] += self.rng.uniform(-1.2, 1.2, 2)
            crop = cv2.warpAffine(crop, matrix, crop.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)
            image[window(part.box)] = cv2.convertScaleAbs(crop, alpha=self.rng.uniform(0.95, 1.05))
        return Planter(image, self.all_parts, self.rng)

    def faulty(self, kinds):
        """A copy of the photo with those of the faults that find room, and each one's kind and box."""
        image, used, planted = self.photo.copy(), np.zeros_like(self.taken), []
        for kind in kinds:
            for n in self.rng.permutation(len(self.parts))[:40]:
                part = self.parts[n]
                if not used[window(part.box, 24)].any() and (box := self.plant(image, part, kind, used)):
                    used[window(box, 8)] = 1
                    planted.append((kind, box))
                    break
        return image, planted

    def plant(self, image, part, kind, used):
        box, rng = part.box, self.rng
        width, height = box[2:]
        if kind == "inpainted":
            self.erase(image, box)
        elif kind in ("bare board pasted", "added"):
            if not (free := self.free_place(box)) or used[window(free, 24)].any():
                return None
            box, source = (free, box) if kind == "added" else (box, free)
            image[window(box)] = self.photo[window(source)]
        elif kind == "painted over":
            around = self.photo[window(box, 30)][self.taken[window(box, 30)] == 0]
            if not len(around):
                return None
            image[window(box, rng.integers(3))] = np.median(around, axis=0)
        elif kind in ("pads pasted", "added on pads"):
            pads = [p.box for p in self.all_parts if p.label == "pads" and min(p.box[2:]) > 3]
            pads = [p for p in pads if abs(np.log(np.divide(sorted(p[2:]), sorted(box[2:])))).max() < 0.35]
            if not pads or used[window(spare := pads[rng.integers(len(pads))], 24)].any():
                return None
            box, source = (box, spare) if kind == "pads pasted" else (spare, box)
            self.paste(image, source, box)
        elif kind == "recoloured":
            body = image[window((box[0] + width // 6, box[1] + height // 6, 2 * width // 3, 2 * height // 3))]
            colour = self.photo[tuple(self.centres[rng.integers(len(self.parts))].astype(int)[::-1])]
            body[:] = (body - np.median(body, axis=(0, 1)) + colour).clip(0, 255)
        elif kind in ("other kind", "look-alike"):
            others = [
                p
                for p in self.parts
                if p is not part
                and (p.label == part.label) == (kind == "look-alike")
                and 0.6 < max(p.box[2:]) / max(width, height) < 1.6
            ]
            if not others:
                return None
            self.paste(image, others[rng.integers(len(others))].box, box)
        elif kind == "turned 180":
            if part.label not in POLARISED:
                return None
            image[window(box)] = self.photo[window(box)][::-1, ::-1]
        elif kind == "marked anew":
            if part.label not in ("ic", "resistor", "inductor") or min(width, height) < 16:
                return None
            body = image[window((box[0] + width // 4, box[1] + height // 4, width // 2, height // 2))]
            body[:], ink = np.median(body, axis=(0, 1)), (int(rng.integers(120, 230)),) * 3
            size = min(width / 90, height / 50)
            cv2.putText(body, str(rng.integers(10, 100)), (0, len(body) - 1), 0, size, ink, 1, cv2.LINE_AA)
        elif kind == "shifted 5-12":
            if min(width, height) < 30:
                return None
            return self.move(image, box, 0, rng.uniform(5, 12) * rng.permutation([rng.choice([-1, 1]), 0]))
        elif kind in ("shifted", "shifted far"):
            side = min(width, height) if kind == "shifted" else max(width, height)
            distance, towards = max(rng.uniform(0.25, 0.8) * side, 5), rng.uniform(0, 2 * np.pi)
            return self.move(image, box, 0, distance * np.array([np.cos(towards), np.sin(towards)]))
        elif kind == "turned 10-25":
            return self.move(image, box, rng.uniform(10, 25) * rng.choice([-1, 1]), 0)
        else:
            return self.move(image, box, rng.choice([90, 90, rng.uniform(20, 60)]) * rng.choice([-1, 1]), 0)
        return box

    def paste(self, image, source, box):
        crop = self.photo[window(source)]
        crop = np.rot90(crop) if (crop.shape[0] > crop.shape[1]) != (box[3] > box[2]) else crop
        image[window(box)] = cv2.resize(crop, image[window(box)].shape[1::-1])

    def erase(self, image, box):
        hole = np.zeros(image.shape[:2], np.uint8)
        hole[window(box, 1)] = 1
        around, hole = image[window(box, 8)], hole[window(box, 8)]
        step = max(1, min(box[2:]) // 40)  # inpainting a processor at full size takes a second
        small = cv2.dilate(hole, np.ones((step, step), np.uint8))[::step, ::step]
        filled = cv2.inpaint(around[::step, ::step].copy(), small.copy(), 3, cv2.INPAINT_TELEA)
        around[hole > 0] = cv2.resize(filled, hole.shape[::-1])[hole > 0]

    def move(self, image, box, degrees, shift):
        x, y, width, height = box
        matrix = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), float(degrees), 1)
        matrix[:, 2] += np.add((x, y), np.rint(shift))
        corners = cv2.transform(np.float32([[(0, 0), (width, 0), (0, height), (width, height)]]), matrix)[0]
        both = cv2.boundingRect(np.vstack([corners, np.float32([(x, y), (x + width, y + height)])]))
        if image[window(both)].shape[1::-1] != both[2:]:
            return None
        self.erase(image, box)
        matrix[:, 2] -= both[:2]
        target = image[window(both)].copy()
        cv2.warpAffine(self.photo[window(box)], matrix, both[2:], target, borderMode=cv2.BORDER_TRANSPARENT)
        image[window(both)] = target
        return both

    def free_place(self, box):
        """The plainest of some places nearby that hold no part."""
        places = []
        for step in self.rng.normal(0, 30 + 2 * max(box[2:]), (60, 2)):
            x, y = np.add(box[:2], step).astype(int).tolist()
            corners = [(x + dx, y + dy) for dx in (0, box[2]) for dy in (0, box[3])]
            on_board = all(cv2.pointPolygonTest(self.hull, corner, False) > 0 for corner in corners)
            if on_board and not self.taken[window(place := (x, y, *box[2:]))].any():
                places.append(place)
        return min(places[:6], key=lambda place: self.photo[window(place)].std((0, 1)).sum(), default=None)


@cache
def grain():
    return np.random.default_rng(0).standard_normal((512, 512, 3), np.float32)


def photographed(image, rng, degrees=None, size=None):
    """The image on a plain belt in another pose, light, focus and noise, and the homography to there."""
    height, width = image.shape[:2]
    degrees = rng.uniform(0, 360) if degrees is None else degrees
    corners = np.float32([(0, 0), (width, 0), (width, height), (0, height)])
    turn = cv2.getRotationMatrix2D((0, 0), degrees, rng.uniform(0.94, 1.06))
    there = cv2.transform((corners + rng.normal(0, 0.005 * width, (4, 2)))[None], turn)[0]
    size = size or (np.ptp(there, axis=0) + 80).astype(int).tolist()
    there += (size - there.max(0) - there.min(0)) / 2 + rng.uniform(-30, 30, 2)
    homography = cv2.getPerspectiveTransform(corners, there.astype(np.float32))
    frame = cv2.warpPerspective(image, homography, size, borderValue=(rng.uniform(20, 200),) * 3)
    frame = cv2.GaussianBlur(frame, (5, 5), rng.uniform(0.2, 0.9))
    curve = 255 * np.linspace(0, 1, 256) ** rng.uniform(0.85, 1.18) + rng.uniform(-6, 10)
    frame = cv2.LUT(frame, curve.clip(0, 255).astype(np.uint8))
    light = rng.uniform(0.7, 1.2) * rng.uniform(0.92, 1.08, 3) * rng.uniform(0.85, 1.15, (3, 3, 1))
    frame = cv2.multiply(frame, cv2.resize((128 * light).astype(np.uint8), size), scale=1 / 128)
    noise = np.rint(np.roll(grain(), rng.integers(512), 1) * rng.uniform(1, 5)).astype(np.int8)
    noise = np.tile(noise, (size[1] // 512 + 1, size[0] // 512 + 1, 1))[: size[1], : size[0]]
    return cv2.add(frame, noise, dtype=cv2.CV_8U), homography
