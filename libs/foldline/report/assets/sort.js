// Sorts the batch's table when a heading is clicked. Empty cells stay last.
// The order is stored in the URL's fragment, as #sort=pLDDT,descending, so Back and a reload keep it.
const table = document.getElementById("targets");
const headings = [...table.tHead.rows[0].cells];
const collator = new Intl.Collator(undefined, { numeric: true });
const isNumeric = (heading) => heading.classList.contains("number");

function sortRows(heading, direction) {
  const compareValues = isNumeric(heading) ? (a, b) => a - b : collator.compare;
  const sign = direction === "descending" ? -1 : 1;
  for (const otherHeading of headings) otherHeading.ariaSort = otherHeading === heading ? direction : null;
  const body = table.tBodies[0];
  const rows = [...body.rows].map((row) => [row.cells[heading.cellIndex].dataset.value, row]);
  rows.sort(([a], [b]) => (a && b ? sign * compareValues(a, b) : !a - !b));
  body.replaceChildren();
  for (const [, row] of rows) body.append(row);
  const sortOrder = `${encodeURIComponent(heading.textContent)},${direction}`;
  for (const link of body.querySelectorAll(`[href*="#batch"]`)) link.hash = `batch=${sortOrder}`;
  history.replaceState(null, "", `#sort=${sortOrder}`);
}

for (const heading of headings) {
  heading.onclick = () => {
    const isDescending = heading.ariaSort ? heading.ariaSort === "ascending" : isNumeric(heading);
    sortRows(heading, isDescending ? "descending" : "ascending");
  };
  const match = /^#sort=(.*),(ascending|descending)$/.exec(location.hash);
  if (match?.[1] === encodeURIComponent(heading.textContent)) sortRows(heading, match[2]);
}
