// The submission form. It is sent with fetch, because a page that the server renders again cannot keep chosen files.
function showFormErrors(form, message, messagesByField = {}) {
  const hasFieldErrors = Object.keys(messagesByField).some((field) => form.querySelector(`#${field}-errors`));
  for (const list of form.querySelectorAll(".errors")) {
    const field = list.id.replace(/-errors$/, "");
    const messages = messagesByField[field] ?? (field === "form" && !hasFieldErrors ? [message] : []);
    list.replaceChildren(...messages.map((text) => Object.assign(document.createElement("li"), { textContent: text })));
    const control = document.getElementById(field);
    if (control) control.ariaInvalid = messages.length ? "true" : null;
  }
  const summary = document.getElementById("error-summary");
  summary.firstElementChild.textContent = hasFieldErrors
    ? "Nothing was submitted. Correct the marked fields."
    : "The request could not be completed.";
  summary.hidden = false;
  summary.focus();
}

async function sendForm(form) {
  const body = new FormData(form);
  for (const input of form.querySelectorAll("[type=file]")) if (!input.checkVisibility()) body.delete(input.name);
  const { maxMegabytes } = form.dataset;
  const byteCount = [...body.values()].reduce((sum, value) => sum + (value.size ?? value.length), 0);
  if (byteCount > maxMegabytes * 2 ** 20) return { message: `The files exceed this server's limit of ${maxMegabytes} MB.` };
  try {
    const response = await fetch("/", { method: "POST", body, headers: { Accept: "application/json" } });
    if (response.status === 401) return { message: "You are signed out. Sign in again in another tab, and submit again." };
    return await response.json().catch(() => ({ message: `The server responded with status ${response.status}.` }));
  } catch {
    return { message: "The server is unreachable, or a file changed after you chose it. Try again." };
  }
}

function initializeSubmissionForm(form) {
  const submitButton = document.getElementById("submit-button");
  const addChainButton = document.getElementById("add-chain");
  const chains = document.getElementById("chains");
  addChainButton.hidden = false;
  addChainButton.onclick = () => {
    chains.append(document.getElementById("chain-template").content.cloneNode(true));
    chains.lastElementChild.querySelector("textarea").focus();
  };
  chains.onclick = ({ target }) => {
    if (!target.matches(".remove-chain")) return;
    target.closest(".chain").remove();
    addChainButton.focus();
  };
  // The request id makes a retry start no second job. A form that is shown again is a new request.
  addEventListener("pageshow", () => {
    form.elements.request_id.value = crypto.getRandomValues(new Uint32Array(4)).join("-");
    Object.assign(submitButton, { ariaDisabled: null, textContent: "Submit" });
  });
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (submitButton.ariaDisabled) return;
    Object.assign(submitButton, { ariaDisabled: "true", textContent: "Submitting…" });
    const reply = await sendForm(form);
    if (reply.location) return location.assign(reply.location);
    Object.assign(submitButton, { ariaDisabled: null, textContent: "Submit" });
    showFormErrors(form, reply.message, reply.fields);
  };
}

document.querySelectorAll("#submission").forEach(initializeSubmissionForm);
