// Says why a form was refused: at the field to blame, if the server names one.
import { holdStill } from "./pointer.js";

export function complain(form, message, name = "") {
  const field = form.querySelector(`[name="${CSS.escape(name)}"]:not(button, [type=hidden])`);
  const notice = document.createElement("p");
  notice.className = "notice bad form-error";
  notice.setAttribute("role", "alert");
  notice.setAttribute("data-keep", "");
  notice.textContent = message;
  holdStill(() => {
    if (!field) return form.append(notice);
    field.closest("details")?.setAttribute("open", "");
    (field.closest("label") ?? field).after(notice);
    field.setAttribute("aria-invalid", "true");
  });
  field?.focus();
  notice.scrollIntoView({ block: "nearest" });
}

export function withdrawComplaint(form) {
  holdStill(() => form.querySelector(".form-error")?.remove());
  form.querySelector("[aria-invalid]")?.removeAttribute("aria-invalid");
}
