// Uploads from the files page. A file goes in pieces, since proxies limit a request's size and time.
import { hubUrl } from "./api.js";
import { lostMessage } from "./connection.js";
import { button } from "./notice.js";

const LARGEST_PIECE = 8 * 2 ** 20;
// Under the 1 MiB that ingress-nginx allows by default.
const SMALLEST_PIECE = 2 ** 19;
const AT_ONCE = 2;

let pieceSize = LARGEST_PIECE;

// Only XMLHttpRequest tells how much of a body has gone.
function put(url, body, signal, onProgress) {
  return new Promise((resolve) => {
    const request = new XMLHttpRequest();
    const abort = () => request.abort();
    request.open("PUT", url);
    request.responseType = "json";
    request.setRequestHeader("X-XSRFToken", window.jhdata.xsrf_token);
    request.setRequestHeader("Content-Type", "application/octet-stream");
    request.upload.onprogress = ({ loaded }) => onProgress(loaded);
    request.onloadend = () => {
      signal.removeEventListener("abort", abort);
      resolve({ status: request.status, body: request.response ?? {} });
    };
    signal.addEventListener("abort", abort);
    request.send(body);
  });
}

// The answer to the last piece that was sent.
async function sendFile({ file, url, overwrite }, signal, onProgress) {
  let [offset, upload] = [0, ""];
  while (!signal.aborted) {
    const query = new URLSearchParams({ size: file.size, offset, ...(upload && { upload }), ...(overwrite && { overwrite }) });
    const piece = file.slice(offset, offset + pieceSize);
    const answer = await put(`${url}?${query}`, piece, signal, (sent) => onProgress(offset + sent));
    // A proxy that refuses a body may close the connection before its answer is read.
    const mayBeTooLarge = answer.status === 413 || (answer.status === 0 && !signal.aborted);
    if (mayBeTooLarge && piece.size > SMALLEST_PIECE) pieceSize = SMALLEST_PIECE;
    else if (answer.status !== 201 || answer.body.file) return answer;
    else ({ received: offset, upload } = answer.body);
  }
  return { status: 0, body: {} };
}

// Each file that was dropped, with its path, including those in folders.
async function filesIn(entry) {
  if (entry.isFile) return [[await new Promise((...settle) => entry.file(...settle)), entry.fullPath.slice(1)]];
  const [reader, found] = [entry.createReader(), []];
  const more = () => new Promise((...settle) => reader.readEntries(...settle));
  for (let entries = await more(); entries.length; entries = await more()) {
    for (const each of entries) found.push(await filesIn(each));
  }
  return found.flat();
}

export function handleUploads(panel, refresh) {
  const [list, summary] = [panel.querySelector("ul"), panel.querySelector("[data-summary]")];
  const [cancel, dismiss, replaceAll] = ["cancel", "dismiss", "replace-all"].map((key) => panel.querySelector(`[data-${key}]`));
  const [waiting, clashes] = [[], new Set()];
  let [all, done, running, stop] = [0, 0, 0, new AbortController()];

  function showState() {
    summary.textContent = summary.dataset.summary.replace("{done}", done).replace("{all}", all);
    [cancel.hidden, dismiss.hidden, replaceAll.hidden] = [!running, Boolean(running), clashes.size < 2];
  }

  // A file has a row while it is being sent, and keeps it if that fails.
  function rowOf(job, ...content) {
    job.row ??= list.appendChild(Object.assign(document.createElement("li"), { className: "list-group-item" }));
    job.row.replaceChildren(Object.assign(document.createElement("div"), { textContent: job.path }), ...content);
  }

  async function send(job) {
    const bar = Object.assign(document.createElement("progress"), { max: job.file.size || 1, value: 0, ariaLabel: job.path });
    rowOf(job, bar);
    const { signal } = stop;
    const { status, body } = await sendFile(job, signal, (sent) => (bar.value = sent));
    if (status === 201) {
      done++;
      return job.row.remove();
    }
    const own = signal.aborted ? panel.dataset.cancelled : status === 413 && panel.dataset.tooLarge;
    const note = Object.assign(document.createElement("div"), { className: "labs-problem", textContent: own || body.message || lostMessage() });
    const isThere = body.fixes?.some(({ options }) => options.overwrite);
    if (isThere) clashes.add(job);
    rowOf(job, note, button(panel.dataset[isThere ? "replace" : "again"], () => queue([job], isThere || job.overwrite)));
  }

  async function work() {
    running++;
    for (let job = waiting.shift(); job; job = waiting.shift()) {
      showState();
      await send(job);
    }
    running--;
    showState();
    if (!running) refresh();
  }

  function queue(jobs, overwrite = false) {
    for (const job of jobs) {
      clashes.delete(job);
      if (job.row) rowOf(job, panel.dataset.waiting);
      waiting.push(Object.assign(job, { overwrite }));
    }
    panel.hidden = false;
    while (running < AT_ONCE && waiting.length) work();
  }

  function add(files) {
    const folder = document.querySelector("[data-upload-to]").dataset.uploadTo.replace(/\/$/, "");
    const address = (path) => hubUrl([folder, ...path.split("/").map(encodeURIComponent)].join("/"));
    all += files.length;
    queue(files.map(([file, path]) => ({ file, path, url: address(path) })));
  }

  cancel.addEventListener("click", () => {
    for (const job of waiting.splice(0)) job.row?.remove();
    stop.abort();
    stop = new AbortController();
  });
  replaceAll.addEventListener("click", () => queue([...clashes], true));
  dismiss.addEventListener("click", () => {
    [all, done, panel.hidden] = [0, 0, true];
    clashes.clear();
    list.replaceChildren();
  });
  for (const kind of ["files", "folder"]) {
    const picker = document.getElementById(`labs-pick-${kind}`);
    document.addEventListener("click", ({ target }) => target.closest(`[data-pick=${kind}]`) && picker.click());
    picker.addEventListener("change", () => {
      add([...picker.files].map((file) => [file, file.webkitRelativePath || file.name]));
      picker.value = "";
    });
  }
  // Also where nothing can be uploaded, or the browser would leave the page for the file.
  document.addEventListener("dragover", (event) => event.preventDefault());
  document.addEventListener("drop", async (event) => {
    event.preventDefault();
    const entries = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
    if (entries.length && document.querySelector("[data-upload-to]")) add((await Promise.all(entries.map(filesIn))).flat());
  });
  window.addEventListener("beforeunload", (event) => running && event.preventDefault());
}
