// Shows what each run is saying while its model writes, and sends a message on Enter.
import { holdStill } from "./pointer.js";

const RECONNECT_MS = 1000;
const texts = new Map(); // by run
let stream, followed;
let isAtEnd = document.querySelector(".chat") !== null;

function paint() {
  for (const place of document.querySelectorAll("[data-speaker]")) {
    const text = texts.get(place.dataset.speaker) ?? "";
    if (place.textContent !== text) place.textContent = text;
  }
  const composer = document.querySelector(".composer");
  if (isAtEnd && composer?.getBoundingClientRect().bottom > innerHeight) composer.scrollIntoView(false);
}

function on(type, change) {
  stream.addEventListener(type, ({ data }) => {
    change(JSON.parse(data));
    holdStill(paint);
  });
}

function follow(address) {
  stream?.close();
  followed = address;
  if (!address) return;
  stream = new EventSource(address);
  on("text_reset", () => texts.clear());
  on("text_withdrawn", ({ executionId }) => texts.delete(executionId));
  on("text_delta", ({ executionId, content }) => {
    texts.set(executionId, (texts.get(executionId) ?? "") + content);
  });
  stream.onerror = () => {
    follow(undefined);
    setTimeout(catchUp, RECONNECT_MS);
  };
}

function catchUp() {
  const address = document.hidden ? undefined : document.querySelector("[data-stream]")?.dataset.stream;
  if (address !== followed) follow(address);
  holdStill(paint);
}

document.addEventListener("keydown", (event) => {
  const form = event.target.closest(".composer");
  if (!form || event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  form.querySelector("button").click();
});

// What is typed while a message is on its way is the start of the next one.
let sent = "";
document.addEventListener("submit", ({ target }) => {
  if (!target.matches(".composer:not([aria-busy])")) return;
  sent = target.querySelector("textarea").value;
  isAtEnd = true;
}, { capture: true });
document.addEventListener("reset", (event) => {
  if (!event.target.matches(".composer")) return;
  event.preventDefault();
  const box = event.target.querySelector("textarea");
  if (box.value.startsWith(sent)) box.setRangeText("", 0, sent.length);
});

// The page keeps up with new text only for a reader who has scrolled down to its end.
let lastTop = scrollY;
addEventListener("scroll", () => {
  const reachedEnd = document.querySelector(".composer")?.getBoundingClientRect().bottom <= innerHeight;
  // The page also moves up by itself, when the oldest message gives way to a new one.
  isAtEnd = reachedEnd || (isAtEnd && scrollY >= lastTop);
  lastTop = scrollY;
});

document.addEventListener("refreshed", catchUp);
document.addEventListener("visibilitychange", catchUp);
catchUp();
