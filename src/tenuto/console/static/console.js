// Keeps a live page current, and posts forms without losing what was typed.
// After each change of the page, the document gets a "refreshed" event.
import { refreshUnlisted, showAnswer } from "./cards.js";
import "./drafts.js";
import { complain, withdrawComplaint } from "./errors.js";
import "./focus.js";
import "./folds.js";
import { leaveIfLoggedOut } from "./login.js";
import { fetchPage, localiseTimes, parse } from "./pages.js";
import { patch } from "./patch.js";
import { holdStill } from "./pointer.js";

const RECONNECT_MS = 1000;
const main = document.getElementById("main");
const connection = document.getElementById("connection");
const unconfirmed = new WeakMap(); // by form: what it last sent with no reply, and under which key
let stream, reconnection;

function show(page) {
  document.title = page.title;
  // A card gets its outcome from cards.js alone, which knows whose answer it was.
  for (const card of page.querySelectorAll(".pause.settled")) card.remove();
  refreshUnlisted(page);
  holdStill(() => {
    patch(main, page.getElementById("main"));
    document.dispatchEvent(new Event("refreshed"));
  });
}

function follow() {
  stream?.close();
  clearTimeout(reconnection);
  // A browser allows a host only six connections, so a hidden tab gives up its own.
  if (document.hidden || !main.hasAttribute("data-live")) return;
  stream = new EventSource(location.pathname + location.search);
  stream.onmessage = ({ data }) => {
    connection.textContent = "";
    show(parse(JSON.parse(data)));
    if (!main.hasAttribute("data-live")) stream.close();
  };
  stream.onerror = () => {
    stream.close(); // its own retries would end at a proxy's first 502
    connection.textContent = "Reconnecting…";
    reconnection = setTimeout(follow, RECONNECT_MS);
    leaveIfLoggedOut(); // a stream does not say why it failed
  };
}

// A start that is sent again, because its reply was lost, finds the run that it began.
function keyFor(form, body) {
  if (unconfirmed.get(form)?.body !== body) {
    const key = crypto.getRandomValues(new Uint32Array(4)).join("-"); // randomUUID needs HTTPS
    unconfirmed.set(form, { body, key });
  }
  return unconfirmed.get(form).key;
}

// Says whether the browser is leaving the page.
async function post(form, submitter) {
  const address = submitter?.getAttribute("formaction") ?? form.getAttribute("action") ?? "";
  const body = new URLSearchParams(new FormData(form, submitter));
  const headers = { "Idempotency-Key": keyFor(form, body.toString()) };
  const { response, page } = await fetchPage(address, { method: "POST", body, headers });
  if (response.status < 500) unconfirmed.delete(form);
  const card = form.closest(".pause");
  // Loading the same page anew would drop its settled cards.
  const goal = new URL(response.url);
  if (goal.pathname === "/login" && !/^\/log(in|out)/.test(address)) {
    location.reload(); // the login has expired: this leads to it and back, and drafts.js keeps the text
    return false;
  }
  const isHere = goal.pathname === location.pathname && (card || goal.search === location.search);
  if (response.ok && response.redirected && !isHere) {
    location.assign(response.url);
    return true;
  }
  if (card && (response.ok || [404, 409].includes(response.status))) await showAnswer(card, response.ok);
  if (!response.ok) {
    const error = page.querySelector("#error, [role=alert]");
    complain(form, error?.textContent ?? `The server answered ${response.status}.`, error?.dataset.field);
  } else if (!card) {
    HTMLFormElement.prototype.reset.call(form); // a field may be named "reset"
    show(page);
    follow();
  }
  return false;
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (event.defaultPrevented || form.getAttribute("method") !== "post") return;
  event.preventDefault();
  const question = event.submitter?.dataset.confirm ?? form.getAttribute("data-confirm");
  if (form.hasAttribute("aria-busy") || (question && !confirm(question))) return;
  withdrawComplaint(form);
  form.setAttribute("aria-busy", "true");
  try {
    if (await post(form, event.submitter)) return; // it stays busy until the next page is there
  } catch {
    complain(form, "The server did not answer. Check whether this took effect, then try again.");
  }
  form.removeAttribute("aria-busy");
  if (form.isConnected && form.closest(".pause")) follow(); // it may have been settled meanwhile
});

addEventListener("pageshow", ({ persisted }) => {
  if (persisted) for (const form of document.querySelectorAll("form[aria-busy]")) form.removeAttribute("aria-busy");
});
document.addEventListener("visibilitychange", follow);
localiseTimes(document);
follow();
