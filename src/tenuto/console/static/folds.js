// What is typed in a fold is sent even when the fold is closed, so it also shows outside it.

export const isEdited = (field) =>
  field.options ? field.value !== (field.querySelector("[selected]")?.value ?? "") : field.value !== field.defaultValue;

// The place where a card shows the argument that this field edits.
const argumentOf = (field) => field.form.querySelector(`[data-field="${CSS.escape(field.name)}"]`);

const element = (name, className, textContent) => Object.assign(document.createElement(name), { className, textContent });

function showArgument(place, field) {
  const original = place.querySelector(".value");
  if (!isEdited(field)) return place.replaceChildren(original);
  const was = element("span", "was", "edited, was ");
  was.append(original);
  place.replaceChildren(element("ins", "", field.value.trim() ? field.value : "(left out)"), " ", was);
}

function showDigest(fold) {
  const edits = [...fold.querySelectorAll("[name]")].filter((field) => isEdited(field) && !argumentOf(field));
  const lines = edits.map((field) => `${field.labels[0].firstElementChild.textContent}: ${field.value}`);
  const digest = element("span", "digest", lines.join("\n"));
  digest.setAttribute("data-keep", "");
  fold.querySelector(".digest")?.remove();
  if (edits.length) fold.querySelector("summary").append(digest);
}

function showEdits(root) {
  for (const field of root.querySelectorAll(".fold [name]")) {
    const place = argumentOf(field);
    if (place) showArgument(place, field);
  }
  for (const fold of root.querySelectorAll("form .fold")) showDigest(fold);
}

document.addEventListener("input", ({ target }) => target.closest(".fold") && showEdits(target.form));
addEventListener("pageshow", () => showEdits(document)); // a browser may have filled the fields in again

// A browser cannot point at a faulty field that is folded away.
document.addEventListener("invalid", ({ target }) => target.closest("details")?.setAttribute("open", ""), true);
