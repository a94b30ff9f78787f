// Draws a frame and its boxes. A view maps the frame's pixels to the canvas: x * scale + left.

import { rem } from "./dom.js";

export const MOST_CAPTIONS = 12; // more would hide the picture
const style = getComputedStyle(document.documentElement);
const colour = (tone) => style.getPropertyValue(tone === "plain" ? "--muted" : `--${tone}`);

export async function load(source) {
  const image = new Image();
  image.src = source;
  await image.decode();
  return image;
}

/** The view that centres `box` and just holds it. */
export function fit(canvas, [x, y, width, height]) {
  const scale = Math.min(canvas.clientWidth / width, canvas.clientHeight / height);
  return {
    scale,
    left: canvas.clientWidth / 2 - (x + width / 2) * scale,
    top: canvas.clientHeight / 2 - (y + height / 2) * scale,
  };
}

/** Each of `marks` is {box, tone, caption}, and may be `selected`, `faint`, `dashed` or `filled`. */
export function paint(canvas, image, size, view, marks) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  // From close by, pixels are shown as they are.
  pen.imageSmoothingEnabled = (view.scale * size[0]) / image.width < 8;
  pen.imageSmoothingQuality = "high";
  pen.drawImage(image, view.left, view.top, size[0] * view.scale, size[1] * view.scale);

  const unit = rem();
  const captions = [];
  for (const mark of [...marks].sort((a, b) => Boolean(b.faint) - Boolean(a.faint))) {
    // The outline stands off the box, so that it does not hide the edge of a small defect.
    const off = mark.filled ? 0 : unit / 4;
    const [x, y, w, h] = mark.box.map((value) => value * view.scale);
    const at = [x + view.left - off, y + view.top - off, w + 2 * off, h + 2 * off];
    if (at[0] > width || at[1] > height || at[0] + at[2] < 0 || at[1] + at[3] < 0) continue;
    pen.strokeStyle = pen.fillStyle = colour(mark.tone);
    pen.globalAlpha = mark.filled ? 0.22 : mark.faint ? 0.6 : 1;
    pen.lineWidth = unit / (mark.selected ? 5 : mark.faint ? 16 : 8);
    pen.setLineDash(mark.dashed ? [unit / 3, unit / 4] : []);
    pen.beginPath();
    pen.roundRect(...at, off);
    if (mark.filled) pen.fill();
    else outline(pen);
    if (mark.caption) captions[mark.selected ? "unshift" : "push"]([mark, at]);
  }
  pen.globalAlpha = 1;
  write(pen, captions.slice(0, MOST_CAPTIONS), width, height, unit);
}

/** A dark edge keeps the line visible on bright steel. */
function outline(pen) {
  pen.save();
  pen.strokeStyle = "#0005";
  pen.lineWidth += 2;
  pen.stroke();
  pen.restore();
  pen.stroke();
}

function write(pen, captions, width, height, unit) {
  pen.font = `600 ${0.75 * unit}px ${style.fontFamily}`;
  pen.textBaseline = "middle";
  const taken = [];
  for (const [mark, [x, y, , h]] of captions) {
    const [w, tall] = [pen.measureText(mark.caption).width + 0.7 * unit, 1.2 * unit];
    const left = Math.max(0, Math.min(x, width - w));
    const top = y > tall + 3 ? y - tall - 3 : Math.min(y + h + 3, height - tall);
    if (
      taken.some((other) => left < other.right && other.left < left + w && Math.abs(top - other.top) < tall)
    )
      continue;
    taken.push({ left, right: left + w, top });
    pen.fillStyle = colour(mark.tone);
    pen.beginPath();
    pen.roundRect(left, top, w, tall, unit / 5);
    pen.fill();
    pen.fillStyle = colour("well");
    pen.fillText(mark.caption, left + 0.35 * unit, top + tall / 2 + 0.5);
  }
}
