const TAP_PX = 5;

/** Wheel, pinch, drag and tap on an element, with points as [x, y] from its top left corner. */
export function gestures(element, { zoom, drag, drop, tap }) {
  const fingers = new Map();
  let start, moved;
  const place = (event) => {
    const { left, top } = element.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  };
  const apart = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

  element.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      zoom(
        Math.exp(-Math.max(-150, Math.min(event.deltaY * (event.deltaMode ? 30 : 1), 150)) / 400),
        place(event),
      );
    },
    { passive: false },
  );

  element.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    fingers.set(event.pointerId, (start = place(event)));
    moved = fingers.size > 1;
  });

  element.addEventListener("pointermove", (event) => {
    const [from, to] = [fingers.get(event.pointerId), place(event)];
    if (!from || !(moved ||= apart(start, to) > TAP_PX)) return;
    element.setPointerCapture(event.pointerId); // only now, so that a tap still reaches a link
    fingers.set(event.pointerId, to);
    const other = [...fingers.values()].find((point) => point !== to);
    if (other) {
      start = null;
      zoom(apart(to, other) / (apart(from, other) || 1), other);
    } else if (start) drag(from, to, start);
  });

  for (const type of ["pointerup", "pointercancel", "pointerleave"]) {
    element.addEventListener(type, (event) => {
      if (fingers.delete(event.pointerId) && type === "pointerup" && start)
        (moved ? drop : tap)?.(place(event));
    });
  }
}
