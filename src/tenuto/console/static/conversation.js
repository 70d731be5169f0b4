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

// The page keeps up with new text only for a reader who has scrolled down to its end.
let lastTop = scrollY;
addEventListener("scroll", () => {
  const reachedEnd = document.querySelector(".composer")?.getBoundingClientRect().bottom <= innerHeight;
  isAtEnd = scrollY >= lastTop && (isAtEnd || reachedEnd);
  lastTop = scrollY;
});

document.addEventListener("refreshed", catchUp);
document.addEventListener("visibilitychange", catchUp);
catchUp();
