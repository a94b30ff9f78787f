export const part = encodeURIComponent;

export function search(values) {
  const given = Object.entries(values).filter(([, value]) => value != null && value !== "");
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

async function call(path, options) {
  const response = await fetch(`api/${path}`, { signal: AbortSignal.timeout(20000), ...options }).catch(
    () => {
      throw new Error("the daemon does not answer");
    },
  );
  if (response.status === 401) location.reload();
  if (response.status === 204) return null;
  const body = await response.json().catch(() => ({ error: `the console failed (${response.status})` }));
  if (!response.ok) throw new Error(body.error);
  return body;
}

export const get = (path, values = {}) => call(path + search(values));

export const post = (path, body) =>
  call(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });

export const fileUrl = (frame, file) => `api/frames/${part(frame)}/files/${part(file)}`;
export const pictureUrl = (frame, how = {}) => `api/frames/${part(frame)}/picture${search(how)}`;
export const thumbnailUrl = (frame, [x, y, width, height]) =>
  `api/frames/${part(frame)}/thumbnail${search({ x, y, width, height })}`;

/** Run `step` again and again, but never while the page is hidden. It may return its own pause in ms. */
export async function poll(signal, pauseMs, step) {
  while (!signal.aborted) {
    if (document.hidden) {
      await new Promise((resume) => document.addEventListener("visibilitychange", resume, { once: true }));
      continue;
    }
    // The status bar reports a daemon that is away, and the next round tries again.
    const pause = await step().catch((error) => (console.debug(error), Math.max(pauseMs, 2000)));
    await new Promise((resume) => setTimeout(resume, pause ?? pauseMs));
  }
}
