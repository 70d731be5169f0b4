// A large graph opens on the task that matters: the chosen one, else a failure, else one at work.
const pane = document.querySelector(".graph");
const node = ["[aria-current]", ".failed, .failed_with_terminal_error, .timed_out", ".in_progress:not(.operator), .scheduled", ".node"]
  .map((selector) => pane.querySelector(selector))
  .find(Boolean);

if (node) {
  const [inner, outer] = [node, pane].map((element) => element.getBoundingClientRect());
  const [across, down] = [inner.x + inner.width / 2 - outer.x, inner.bottom - outer.y];
  pane.scrollBy(across - outer.width / 2, down > outer.height ? down - outer.height / 2 : 0);
}
