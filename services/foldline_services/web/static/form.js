// The controls that the site's form and the gateway's share: the example, and clearing a file input.
for (const button of document.querySelectorAll("[data-example]")) {
  button.hidden = false;
  button.onclick = () => {
    const textarea = document.getElementById(button.dataset.target);
    if (textarea.value.trim() && !confirm("Replace the sequence that you entered with the example?")) return;
    textarea.value = button.dataset.example;
    textarea.focus();
  };
}

for (const input of document.querySelectorAll("[type=file]")) {
  const button = Object.assign(document.createElement("button"), { type: "button", className: "link-button" });
  const updateButton = () => (button.hidden = !input.files.length);
  button.textContent = "Remove";
  button.onclick = () => {
    input.value = "";
    updateButton();
    input.focus();
  };
  input.after(button);
  input.addEventListener("change", updateButton);
  addEventListener("pageshow", updateButton);
  updateButton();
}
