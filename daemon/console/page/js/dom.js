// Elements are built here and nowhere else. Strings become text nodes, so no name can become markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return put(element, children);
}

/** Replace an element's children. Those that are false or null are left out. */
export function put(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

/** `h("p.muted.small", {title}, "text")` */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElement(tag), { class: classes.join(" ") || null, ...attributes }, children);
}

export function svg(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  return fill(element, { class: classes.join(" ") || null, ...attributes }, children);
}

export const rem = () => parseFloat(getComputedStyle(document.documentElement).fontSize);

export function onResize(element, signal, callback) {
  const observer = new ResizeObserver(callback);
  observer.observe(element);
  signal.addEventListener("abort", () => observer.disconnect());
}

/** Call `actions[key]` for keys that are not meant for a field, a dialog or the browser. */
export function onKeys(signal, actions) {
  const press = (event) => {
    const { key, target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || target.closest("input, select, dialog")) return;
    if (key === "Enter" && target.matches("a, button")) return;
    const action = actions()[key.length === 1 ? key.toLowerCase() : key];
    if (!action) return;
    event.preventDefault();
    action(event);
  };
  addEventListener("keydown", press, { signal });
}
