// Users' text only ever reaches the page through textContent and attributes.
const PAGE = 24;
const $ = (id) => document.getElementById(id);

let about;
let source = null; // { id } of an indexed image, or { file, url } of an upload.
let asked = ""; // The text of the results on show.
let pending; // The request under way, so that a newer one can call it off.
let applied = new Map(); // The marks behind the results on show: "like" or "unlike" by ID.
let marks = new Map(); // Those, with what has been clicked since.
const trail = []; // Earlier { source, asked, applied }, for the Back button.

const imageUrl = (id) => `api/image?${new URLSearchParams({ id })}`;
const searching = () => source || asked || applied.size;
const counted = ({ size }) => `${size} mark${size === 1 ? "" : "s"}`;

async function call(url, options) {
  const response = await fetch(url, options).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The server does not answer. Is it still running?");
  });
  if (response.ok) return response.json();
  const { detail } = await response.json().catch(() => ({}));
  throw new Error(typeof detail === "string" ? detail : `The server answered ${response.status}.`);
}

async function results(count, signal) {
  if (!searching()) return { results: await call(`api/gallery?limit=${count}`, { signal }), unknown_words: [] };
  const query = new URLSearchParams({ text: asked, k: count });
  if (source?.id) query.set("id", source.id);
  for (const [id, mark] of applied) query.append(mark, id);
  for (const { name, value, dataset } of $("filters").querySelectorAll("select")) {
    if (value) query.append(name, dataset.column ? `${dataset.column}=${value}` : value);
  }
  return call(`api/search?${query}`, { method: "POST", body: source?.file, signal });
}

async function show(count = PAGE) {
  pending?.abort();
  const request = (pending = new AbortController());
  $("source").hidden = !source;
  $("prompt").hidden = Boolean(source);
  if (source) $("source").src = source.url ?? imageUrl(source.id);
  $("back").hidden = !trail.length;
  $("back").textContent = applied.size ? "← Undo" : "← Back";
  offerToRefine();
  $("error").textContent = $("note").textContent = "";
  $("grid").setAttribute("aria-busy", "true");
  if (count === PAGE) $("heading").textContent = searching() ? "Searching…" : "Loading…";
  let found = [];
  try {
    const answer = await results(count, request.signal);
    found = answer.results;
    if (asked) $("heading").textContent = source ? `Like your photo, but “${asked}”` : `“${asked}”`;
    else $("heading").textContent = searching() ? "Photos that look alike" : "Or start from one of these";
    if (applied.size) $("heading").textContent += `, refined by ${counted(applied)}`;
    if (!found.length) $("note").textContent = "Nothing passes these filters. Try removing one.";
    else if (answer.unknown_words.length) {
      $("note").textContent = `Ignored, as the model has never seen them: ${answer.unknown_words.join(", ")}`;
    }
  } catch (error) {
    if (request.signal.aborted) return;
    $("heading").textContent = "That did not work";
    $("error").textContent = error.message;
  }
  $("grid").replaceChildren(...found.map(card));
  $("grid").removeAttribute("aria-busy");
  $("more").hidden = found.length < count || count + PAGE > 1000;
}

function card({ id, columns }) {
  const item = $("card").content.cloneNode(true);
  const cells = Object.entries(columns).filter(([, value]) => value);
  // A column with too many values for a menu, and words in it, is most likely the title.
  const title = cells.find(([name, value]) => !(name in about.filters) && /\p{L} \p{L}/u.test(value));
  item.querySelector("img").src = imageUrl(id);
  item.querySelector("strong").textContent = title?.[1] ?? id.split("/").pop();
  item.querySelector("small").textContent = cells
    .filter(([name]) => name in about.filters)
    .map(([, value]) => value)
    .join(" · ");
  const button = item.querySelector("button");
  button.title = [id, ...cells.map((cell) => cell.join(": "))].join("\n");
  button.onclick = () => go({ id }, "");
  const toggles = item.querySelectorAll(".marks button");
  const paint = () => toggles.forEach((toggle) => toggle.setAttribute("aria-pressed", marks.get(id) === toggle.value));
  for (const toggle of toggles) {
    toggle.onclick = () => {
      if (marks.get(id) === toggle.value) marks.delete(id);
      else marks.set(id, toggle.value);
      paint();
      offerToRefine();
    };
  }
  paint();
  return item;
}

function offerToRefine() {
  $("refine").hidden = marks.size === applied.size && [...marks].every(([id, mark]) => applied.get(id) === mark);
  $("refine").textContent = `Refine with ${counted(marks)}`;
}

function go(nextSource, text, nextMarks = new Map(), remember = true) {
  const changed = nextSource !== source || text !== asked || nextMarks.size || applied.size;
  if (remember && changed) trail.push({ source, asked, applied });
  applied = nextMarks;
  marks = new Map(applied);
  if (nextSource !== source) {
    scrollTo({ top: 0 });
    if (matchMedia("(pointer: fine)").matches) $("text").focus(); // On a phone this would raise the keyboard.
  }
  source = nextSource;
  asked = $("text").value = text;
  show();
}

function upload(file) {
  if (!file) return;
  if (file.size && file.size <= about.max_upload) go({ file, url: URL.createObjectURL(file) }, $("text").value.trim());
  else $("error").textContent = `${file.name} is ${file.size ? `over ${about.max_upload >> 20} MB` : "empty"}.`;
}

function menu(title, name, any, values, column) {
  const label = document.createElement("label");
  const select = document.createElement("select");
  select.name = name;
  if (column) select.dataset.column = column;
  select.append(new Option(any, ""), ...values.map((value) => new Option(value, value)));
  select.onchange = () => show();
  label.append(title, select);
  return label;
}

$("query").onsubmit = (event) => {
  event.preventDefault();
  go(source, $("text").value.trim());
};
$("back").onclick = () => {
  const last = trail.pop();
  go(last.source, last.asked, last.applied, false);
};
$("refine").onclick = () => {
  scrollTo({ top: 0 });
  go(source, asked, marks);
};
$("more").onclick = async () => {
  const shown = $("grid").children.length;
  await show(shown + PAGE);
  $("grid").children[shown]?.querySelector("button").focus();
};
$("photo").onclick = () => $("file").click();
$("file").onchange = () => {
  upload($("file").files[0]);
  $("file").value = "";
};
$("source").onerror = () => {
  $("source").hidden = true;
  $("prompt").hidden = false;
};
document.onpaste = (event) => upload(event.clipboardData.files[0]);
document.ondragover = (event) => {
  event.preventDefault();
  $("photo").classList.add("over");
};
document.ondragleave = () => $("photo").classList.remove("over");
document.ondrop = (event) => {
  event.preventDefault();
  $("photo").classList.remove("over");
  upload(event.dataTransfer.files[0]);
};

try {
  about = await call("api/about");
  $("size").textContent = `${about.images.toLocaleString("en")} photos`;
  if (about.example) $("text").placeholder = `e.g. ${about.example}`;
  $("narrow").hidden = !about.columns.length;
  $("filters").append(
    ...Object.entries(about.filters).map(([column, values]) => menu(column, "where", "Any", values, column)),
    menu("One result for each", "one_per", "Photo", about.columns),
  );
  show();
} catch (error) {
  $("error").textContent = error.message;
}
