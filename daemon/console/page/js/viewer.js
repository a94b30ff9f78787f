// The zoomable picture of a frame, on which a box can be drawn with a pointer or with the arrow keys.

import { fileUrl, pictureUrl } from "./api.js";
import { h, onResize, put } from "./dom.js";
import { words } from "./format.js";
import { gestures } from "./gestures.js";
import { fit, load, paint } from "./paint.js";
import { button, complain, segments } from "./widgets.js";

const MOST_SCALE = 40;
const STEP_PX = 12;
const clamp = (value, low, high) => Math.max(low, Math.min(value, high));

export class Viewer {
  /** The box that is being drawn, in pixels of the frame. */
  draft = null;
  #marks = [];
  #bare = false;
  #framed;
  #frame;
  #canvas;
  #layers;
  #image;
  #picture;
  #view;

  constructor(frame, picture, { signal, onTap, onDrawn }) {
    this.#frame = frame;
    this.#image = this.#picture = picture;
    this.#canvas = h("canvas", { role: "img", "aria-label": "The frame" });
    this.#layers = h("div");
    this.element = h(
      "div.viewer",
      {},
      this.#canvas,
      h(
        "div.row.tools",
        {},
        this.#layers,
        button(".square.end", "−", null, () => this.zoom(1 / 1.6), { "aria-label": "Zoom out" }),
        button(".square", "+", null, () => this.zoom(1.6), { "aria-label": "Zoom in" }),
        button("", "Fit", "0", () => this.look()),
      ),
    );
    this.#offerLayers(frame.shown ?? "");
    gestures(this.#canvas, {
      zoom: (factor, at) => this.zoom(factor, at),
      drag: (from, to, start) =>
        this.draft ? this.#stretch(start, to) : this.#pan(to[0] - from[0], to[1] - from[1]),
      drop: () => this.draft && onDrawn(),
      tap: (at) => this.draft || onTap(this.#pixel(at), STEP_PX / this.#view.scale),
    });
    onResize(this.#canvas, signal, () => this.look(this.#framed));
  }

  show(marks) {
    this.#marks = marks;
    this.#draw();
  }

  /** Show a box with its surroundings, or the whole frame. */
  look(box) {
    this.#framed = box;
    const whole = fit(this.#canvas, [0, 0, ...this.#frame.size]);
    const [x, y, width, height] = box ?? [];
    const margin = Math.max(
      1.5 * Math.max(width, height),
      Math.min(100, ...this.#frame.size.map((side) => side / 2)),
    );
    const close = box && fit(this.#canvas, [x - margin, y - margin, width + 2 * margin, height + 2 * margin]);
    this.#view = close?.scale > whole.scale ? close : whole;
    this.#pan(0, 0);
  }

  /** The frame itself, whole and with its boxes. */
  reset() {
    [this.#image, this.#bare] = [this.#picture, false];
    this.#offerLayers(this.#frame.shown ?? "");
    this.look();
  }

  zoom(factor, [x, y] = this.#centre()) {
    const { scale, left, top } = this.#view;
    const least = fit(this.#canvas, [0, 0, ...this.#frame.size]).scale;
    const ratio = clamp(scale * factor, least, Math.max(least, MOST_SCALE)) / scale;
    this.#view = { scale: scale * ratio, left: x - (x - left) * ratio, top: y - (y - top) * ratio };
    this.#pan(0, 0);
  }

  toggleBoxes() {
    this.#bare = !this.#bare;
    this.#draw();
  }

  /** Start a draft in the middle of the view, or with false drop it. */
  mark(on) {
    const side = Math.ceil((4 * STEP_PX) / this.#view.scale);
    this.draft = on
      ? this.#inside([...this.#pixel(this.#centre()).map((at) => at - side / 2), side, side])
      : null;
    this.element.classList.toggle("marking", on);
    this.#draw();
  }

  /** An arrow key moves the draft or resizes it. With no draft, it moves the picture. */
  nudge(dx, dy, resize) {
    if (!this.draft) return this.#pan(-6 * STEP_PX * dx, -6 * STEP_PX * dy);
    const step = Math.ceil(STEP_PX / this.#view.scale);
    const change = resize ? [0, 0, dx, dy] : [dx, dy, 0, 0];
    this.draft = this.#inside(this.draft.map((value, n) => value + step * change[n]));
    this.#draw();
  }

  #offerLayers(chosen) {
    const { name, images, shown } = this.#frame;
    const choose = async (file) => {
      const source = file ? fileUrl(name, file) : pictureUrl(name, { raw: true });
      this.#image = file === (shown ?? "") ? this.#picture : await load(source);
      this.#offerLayers(file);
      this.#draw();
    };
    const layers = [
      ["", shown ? "Raw" : "Frame"],
      ...images.map((file) => [file, words(file.replace(/\.png$/, ""))]),
    ];
    put(
      this.#layers,
      images.length > 0 && segments("Picture", layers, chosen, (file) => choose(file).catch(complain)),
    );
  }

  #centre = () => [this.#canvas.clientWidth / 2, this.#canvas.clientHeight / 2];
  #pixel = ([x, y]) => [(x - this.#view.left) / this.#view.scale, (y - this.#view.top) / this.#view.scale];

  #inside(box) {
    const { size } = this.#frame;
    const sides = size.map((most, n) => clamp(Math.round(box[n + 2]), 1, most));
    return [...sides.map((side, n) => clamp(Math.round(box[n]), 0, size[n] - side)), ...sides];
  }

  #stretch(...corners) {
    const [a, b] = corners.map((at) =>
      this.#pixel(at).map((value, n) => clamp(value, 0, this.#frame.size[n])),
    );
    this.draft = this.#inside([
      Math.min(a[0], b[0]),
      Math.min(a[1], b[1]),
      Math.abs(a[0] - b[0]),
      Math.abs(a[1] - b[1]),
    ]);
    this.#draw();
  }

  #pan(dx, dy) {
    const { scale, left, top } = this.#view;
    const held = (at, side, room) => (side < room ? (room - side) / 2 : clamp(at, room - side, 0));
    const [width, height] = this.#frame.size.map((side) => side * scale);
    this.#view = {
      scale,
      left: held(left + dx, width, this.#canvas.clientWidth),
      top: held(top + dy, height, this.#canvas.clientHeight),
    };
    this.#draw();
  }

  #draw() {
    if (!this.#view) return;
    const [image, { size }] = [this.#image, this.#frame];
    this.element.dataset.scale = this.#view.scale.toFixed(3);
    // A pipeline's picture of another size, such as a straightened strip, is not where the boxes are.
    if (!this.draft && image !== this.#picture && (image.width !== size[0] || image.height !== size[1])) {
      const own = [image.width, image.height];
      return paint(this.#canvas, image, own, fit(this.#canvas, [0, 0, ...own]), []);
    }
    const draft = this.draft ? [{ box: this.draft, tone: "marked", selected: true, dashed: true }] : [];
    const aligned = image.width === size[0] && image.height === size[1] ? image : this.#picture;
    paint(this.#canvas, aligned, size, this.#view, [...(this.#bare ? [] : this.#marks), ...draft]);
  }
}

export const loadPicture = (frame) => frame.name && load(pictureUrl(frame.name));
