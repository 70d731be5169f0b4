// A command's button gives way to another, as Pause does to Resume. The focus goes to that one.
// Only in a page's head: among cards, the next button would answer another question.
let focused, head;

document.addEventListener("focusin", ({ target }) => {
  focused = target;
  head = target.closest("main > .page-head");
});
document.addEventListener("pointerdown", ({ target }) => {
  if (!focused?.contains(target)) head = null;
});
document.addEventListener("refreshed", () => {
  if (!head || focused.isConnected || document.activeElement !== document.body) return;
  (head.querySelector("button") ?? document.getElementById("main")).focus({ preventScroll: true });
});
