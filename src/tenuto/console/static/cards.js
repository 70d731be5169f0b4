// A pause's card stays on the page once it is settled, at its old size, and shows its outcome.
import { editsIn } from "./drafts.js";
import { fetchPage } from "./pages.js";
import { patch } from "./patch.js";
import { holdStill } from "./pointer.js";

const TOO_LATE = "Too late: this was settled elsewhere, and your answer changed nothing.";
const ELSEWHERE = "This was settled elsewhere.";

// The server lists only open pauses, so a card that `page` lacks is asked for by its own address.
export function refreshUnlisted(page) {
  for (const card of document.querySelectorAll(".pause:not(.settled)")) {
    if (page.getElementById(card.id) || isAnswering(card)) continue;
    refreshCard(card, ELSEWHERE).catch(() => {}); // the page's next change asks again
  }
}

// Only the reply to its answer can say whether that answer was the one that counted.
const isAnswering = (card) => card.querySelector("form[aria-busy]") !== null;

export const showAnswer = (card, wasTaken) => refreshCard(card, wasTaken ? "" : TOO_LATE);

async function refreshCard(card, remark) {
  const { response, page } = await fetchPage(card.dataset.address);
  const fresh = page.getElementById(card.id);
  if (card.matches(".settled") || (remark === ELSEWHERE && isAnswering(card))) return;
  if (response.status === 404) settle(card, asRemoved(card), "", unsent(card));
  else if (fresh?.matches(".settled")) settle(card, fresh, remark, remark ? unsent(card) : []);
}

// What the visitor had typed stays there to be copied.
function unsent(card) {
  const edits = [...card.querySelectorAll("form")].flatMap(editsIn);
  return edits.map((field) => paragraph("exact unsent", `Not sent. ${field.labels[0].firstElementChild.firstChild.data.trim()}: ${field.value}`));
}

function settle(card, fresh, remark, typed) {
  fresh.querySelector(".outcome").before(...typed);
  if (remark) fresh.querySelector(".outcome").append(paragraph("remark", remark));
  holdStill(() => {
    // With no card below it, it may grow to show a long answer.
    const isLast = card === [...document.querySelectorAll(".pause")].at(-1);
    card.style[isLast ? "minHeight" : "height"] = `${card.getBoundingClientRect().height}px`;
    card.querySelector("form")?.remove();
    patch(card, fresh);
  });
}

function asRemoved(card) {
  const copy = card.cloneNode(true);
  copy.classList.add("settled");
  copy.querySelector("form")?.remove();
  copy.append(paragraph("notice outcome", "Its run has been removed."));
  return copy;
}

function paragraph(className, textContent) {
  return Object.assign(document.createElement("p"), { className, textContent, role: "alert" });
}
