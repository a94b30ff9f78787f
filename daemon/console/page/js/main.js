// Signs in, starts the status bar, and shows the page that the address names.

import { get, post } from "./api.js";
import { showDefects } from "./defects.js";
import { h, put } from "./dom.js";
import { sentence } from "./format.js";
import { showFrames } from "./frames.js";
import { watchLine } from "./line.js";
import { showMap } from "./map.js";
import { showOverview } from "./overview.js";
import { showReview } from "./review.js";
import { complain, empty } from "./widgets.js";

const PAGES = new Map([
  ["", showOverview],
  ["defects", showDefects],
  ["frames", showFrames],
  ["map", showMap],
]);
const main = document.querySelector("main");
let leaving = new AbortController();

async function route() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const [path, query] = location.hash.slice(2).split("?");
  const [page, id] = path.split("/");
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.dataset.page === page ? "page" : null;
  }
  const mount = (element) => {
    if (signal.aborted) return;
    put(main, element).scrollTo(0, 0);
    main.focus(); // or Enter would go to the link that led here
  };
  try {
    const show = id && ["defects", "frames"].includes(page) ? showReview : PAGES.get(page);
    if (!show) throw new Error("there is no such page");
    const filter = Object.fromEntries(new URLSearchParams(query));
    await show({ page, id: id && decodeURIComponent(id), filter, mount, signal });
  } catch (error) {
    mount(empty("This cannot be shown", `${sentence(error.message)}.`));
  }
}

function signIn() {
  return new Promise((admit) => {
    const input = h("input", {
      type: "password",
      "aria-label": "Token",
      placeholder: "Token",
      autocomplete: "current-password",
      required: true,
    });
    const hint = h("p.muted", { role: "status" }, "Enter the token from the daemon’s configuration.");
    const onsubmit = async (event) => {
      event.preventDefault();
      const session = await post("session", { token: input.value }).catch(complain);
      if (session?.admitted) return admit();
      if (session) put(hint, h("span.state", { "data-tone": "bad" }, "That is not the token."));
      input.select();
    };
    put(
      main,
      h(
        "form.card.sign-in",
        { onsubmit },
        h("h1", {}, "Sign in"),
        hint,
        input,
        h("button.primary", {}, "Open the console"),
      ),
    );
    input.focus();
  });
}

if (!(await get("session")).admitted) await signIn();
document.querySelector("nav").hidden = false;
await watchLine();
addEventListener("hashchange", route);
route();
