// Sorting and searching. Without scripts, the tables stand as they were written.
const alphabet = new Intl.Collator("en", { numeric: true });

// Reads "−0.05", "1,200", "† +1.2", "35%" and "< 1.2 × 10⁻¹²". A dash is NaN.
function numberIn(text) {
  const plain = text.normalize("NFKC").replace(/[,†<\s]/g, "").replaceAll("−", "-");
  return parseFloat(plain.replace("×10", "e"));
}

function sortBy(table, heading, rows) {
  const descending = heading.ariaSort === "ascending";
  const isNumber = heading.classList.contains("number");
  const keyed = rows.map(row => {
    const text = row.cells[heading.cellIndex].textContent;
    const key = isNumber ? numberIn(text) : text.replaceAll(",", "");
    return { row, key, blank: Number.isNaN(key) || key === "–" };
  });
  const compare = isNumber ? (a, b) => a - b : alphabet.compare;
  keyed.sort((a, b) => a.blank - b.blank || (descending ? -1 : 1) * compare(a.key, b.key));
  for (const other of heading.parentNode.cells) other.ariaSort = null;
  heading.ariaSort = descending ? "descending" : "ascending";
  table.tBodies[0].append(...keyed.map(each => each.row));
}

function search(rows, query) {
  const plain = text => text.toLowerCase().replaceAll(",", "");
  const words = plain(query).split(/\s+/);
  for (const row of rows) {
    const text = plain([...row.cells].map(cell => cell.textContent).join(" "));
    row.hidden = !words.every(word => text.includes(word));
  }
  return rows.filter(row => !row.hidden).length;
}

for (const table of document.querySelectorAll("table")) {
  const rows = [...table.tBodies[0].rows];
  if (rows.length < 2) continue;
  for (const heading of table.tHead.rows[0].cells) {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    heading.append(button);
    heading.addEventListener("click", () => sortBy(table, heading, rows));
  }
  const bar = Object.assign(document.createElement("div"), { className: "search" });
  const box = Object.assign(document.createElement("input"), { type: "search" });
  const tally = Object.assign(document.createElement("output"), { value: `${rows.length} rows` });
  box.placeholder = box.ariaLabel = "Search this table";
  box.addEventListener("input", () => {
    tally.value = `${search(rows, box.value)} of ${rows.length} rows`;
  });
  bar.append(box, tally);
  table.parentNode.before(bar);
}
