// Makes sure that a click lands on what the visitor aimed at, however the page changes.

const NOTICE_MS = 700; // about how long a person takes to see a change and hold back a click
let pointer; // where the mouse is, or where the last touch was
let isHolding = false;

for (const type of ["pointermove", "pointerdown"]) {
  addEventListener(type, ({ clientX, clientY }) => (pointer = [clientX, clientY]), true);
}

// The second click of a double click may find another button, even on another page.
addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button")) event.preventDefault();
}, true);

const underPointer = (selector) => pointer && document.elementFromPoint(...pointer)?.closest(selector);

function isInView(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return top < innerHeight && bottom > 0;
}

// Runs `change`, and keeps the card under the pointer, or else the first open one in view, in its place.
export function holdStill(change) {
  if (isHolding) return change();
  const card = underPointer(".pause") ?? [...document.querySelectorAll(".pause:not(.settled)")].find(isInView);
  const [top, form] = [card?.getBoundingClientRect().top, underPointer("form")];
  isHolding = true;
  try {
    change();
  } finally {
    isHolding = false;
  }
  if (card?.isConnected) scrollEvenPastTheEnds(card.getBoundingClientRect().top - top);
  const newcomer = underPointer("form");
  if (newcomer && newcomer !== form) disarmBriefly(newcomer);
}

function scrollEvenPastTheEnds(distance) {
  if (Math.abs(distance) < 0.5) return;
  const goal = scrollY + distance;
  const { style } = document.getElementById("main");
  if (goal < 0) style.marginTop = `${(parseFloat(style.marginTop) || 0) - goal}px`;
  document.body.style.minHeight = `${Math.ceil(goal + innerHeight)}px`;
  scrollTo(scrollX, Math.max(goal, 0));
}

function disarmBriefly(form) {
  form.setAttribute("data-disarmed", "");
  setTimeout(() => form.removeAttribute("data-disarmed"), NOTICE_MS);
}
