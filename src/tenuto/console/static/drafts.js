// What is typed outlasts its page, as when the login has expired or a card is on another page now.
// It is kept for this tab alone, until its form shows again or the visitor logs out.
import { isEdited } from "./folds.js";

const logouts = new BroadcastChannel("logout");
let isLoggedOut = false;

export const editsIn = (form) =>
  [...form.querySelectorAll("textarea, select, input:is([type=text], [type=date], :not([type]))")].filter(isEdited);

const forms = () => document.querySelectorAll("main form[method=post]");
const keyOf = (form) =>
  form.closest(".pause")?.id ?? `${location.pathname}${location.search} ${form.getAttribute("action")?.split("?")[0]}`;

function restore() {
  for (const form of forms()) {
    const draft = new Map(JSON.parse(sessionStorage.getItem(keyOf(form))));
    sessionStorage.removeItem(keyOf(form));
    for (const field of form.querySelectorAll("[name]")) {
      if (!draft.has(field.name) || isEdited(field)) continue;
      field.value = draft.get(field.name);
      field.dispatchEvent(new Event("input", { bubbles: true }));
    }
  }
}

function save() {
  for (const form of isLoggedOut ? [] : forms()) {
    const edits = form.hasAttribute("aria-busy") ? [] : editsIn(form); // a busy one has been sent
    if (edits.length) sessionStorage.setItem(keyOf(form), JSON.stringify(edits.map(({ name, value }) => [name, value])));
  }
}

function forget() {
  isLoggedOut = true;
  sessionStorage.clear();
}

logouts.onmessage = forget;
document.addEventListener("submit", ({ target }) => {
  if (target.getAttribute("action") !== "/logout") return;
  forget();
  logouts.postMessage("");
});
addEventListener("pagehide", save);
addEventListener("pageshow", restore);
document.addEventListener("refreshed", restore);
