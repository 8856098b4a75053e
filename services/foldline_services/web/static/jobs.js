// The job list and a job's page: local times, confirmation before deleting, and live updates.
const timeFormat = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

function localizeTimes(root) {
  for (const time of root.querySelectorAll("time")) time.textContent = timeFormat.format(new Date(time.dateTime));
}

// Makes `current` equal to `updated`, and keeps the nodes that are unchanged, with their focus and text selection.
function patchNode(current, updated) {
  if (current.isEqualNode(updated)) return;
  const [children, updatedChildren] = [[...current.childNodes], [...updated.childNodes]];
  if (children.length !== updatedChildren.length || !current.cloneNode().isEqualNode(updated.cloneNode())) {
    return current.replaceWith(updated);
  }
  children.forEach((child, index) => patchNode(child, updatedChildren[index]));
}

// Fetches the page again while #live has a polling interval. A failed request is repeated after that interval.
async function pollPage() {
  for (let live; Number((live = document.getElementById("live"))?.dataset.pollSeconds); ) {
    await new Promise((resolve) => setTimeout(resolve, 1000 * live.dataset.pollSeconds));
    if (document.hidden) continue;
    const response = await fetch(location.href).catch(() => null);
    if (response?.redirected || response?.status === 404) return location.reload();
    const html = response?.ok ? await response.text().catch(() => "") : "";
    const updated = new DOMParser().parseFromString(html, "text/html").getElementById("live");
    if (!updated) continue;
    if ("reloadAtEnd" in updated.dataset && !Number(updated.dataset.pollSeconds)) return location.reload();
    const focusedId = document.activeElement.id;
    localizeTimes(updated);
    patchNode(live, updated);
    document.getElementById(focusedId)?.focus({ preventScroll: true });
  }
}

addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});
localizeTimes(document);
pollPage();
