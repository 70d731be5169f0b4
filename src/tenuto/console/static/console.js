// Keeps a live page current, and posts forms without losing what was typed.
// After each change of the page, the document gets a "refreshed" event.
import { patch } from "./patch.js";

const RECONNECT_MS = 1000;
const main = document.getElementById("main");
const connection = document.getElementById("connection");
const toTheMinute = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const thisYear = new Intl.DateTimeFormat(undefined, { ...toTheMinute, second: "2-digit" });
const otherYears = new Intl.DateTimeFormat(undefined, { ...toTheMinute, year: "numeric" });
let stream, reconnection;

const parse = (html) => new DOMParser().parseFromString(html, "text/html");

function localiseTimes(root) {
  for (const time of root.querySelectorAll("time[datetime]")) {
    time.title = time.dateTime;
    const moment = new Date(time.dateTime);
    const clock = moment.getFullYear() === new Date().getFullYear() ? thisYear : otherYears;
    time.textContent = clock.format(moment);
  }
}

function show(page) {
  localiseTimes(page);
  document.title = page.title;
  patch(main, page.getElementById("main"));
  document.dispatchEvent(new Event("refreshed"));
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
    leaveIfLoggedOut();
  };
}

// A stream does not say why it failed.
async function leaveIfLoggedOut() {
  const response = await fetch(location.href, { method: "HEAD" }).catch(() => null);
  if (response?.status === 401) location.reload();
}

function complain(form, message) {
  const notice = document.createElement("p");
  notice.className = "notice bad form-error";
  notice.setAttribute("role", "alert");
  notice.setAttribute("data-keep", "");
  notice.textContent = message;
  form.append(notice);
}

async function post(form, submitter) {
  const address = submitter?.getAttribute("formaction") ?? form.getAttribute("action") ?? "";
  const body = new URLSearchParams(new FormData(form, submitter));
  const response = await fetch(address, { method: "POST", body, headers: { Accept: "text/html" } });
  const page = parse(await response.text());
  if (!response.ok) {
    const error = page.querySelector("#error, [role=alert]");
    complain(form, error?.textContent ?? `The server answered ${response.status}.`);
  } else if (response.redirected && response.url !== location.href.split("#")[0]) {
    location.assign(response.url);
  } else {
    HTMLFormElement.prototype.reset.call(form); // a field may be named "reset"
    show(page);
    follow();
  }
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (event.defaultPrevented || form.getAttribute("method") !== "post") return;
  event.preventDefault();
  const question = event.submitter?.dataset.confirm ?? form.getAttribute("data-confirm");
  if (form.hasAttribute("aria-busy") || (question && !confirm(question))) return;
  form.querySelector(".form-error")?.remove();
  form.setAttribute("aria-busy", "true");
  try {
    await post(form, event.submitter);
  } catch {
    complain(form, "The server did not answer. Check whether this took effect, then try again.");
  } finally {
    form.removeAttribute("aria-busy");
  }
});

document.addEventListener("visibilitychange", follow);
localiseTimes(document);
follow();
