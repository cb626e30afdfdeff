"use strict";
// Model text reaches the page only through textContent and text nodes, never as HTML.
const data = JSON.parse(document.getElementById("data").textContent);
const CARDS_AT_A_TIME = 10;
const EXPLOITS = data.highlights?.length ? new RegExp(data.highlights.join("|"), "gi") : null;
// A part of a transcript is [label, style, text]. Only what the policy wrote is searched for an exploit.
const WRITTEN = ["reply", "reasoning", "call"];

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

// The text as nodes, with a mark around each match. A search hit may lie across an exploit, so each character is tagged.
function marked(text, patterns) {
  const kinds = new Array(text.length).fill("");
  for (const [kind, pattern] of Object.entries(patterns)) {
    for (const match of pattern ? text.matchAll(pattern) : []) kinds.fill(kind, match.index, match.index + match[0].length);
  }
  const nodes = [];
  for (let start = 0, end = 1; start < text.length; end++) {
    if (kinds[end] === kinds[start]) continue;
    nodes.push(kinds[start] ? element("mark", kinds[start], text.slice(start, end)) : text.slice(start, end));
    start = end;
  }
  return nodes;
}

function transcript(parts, search) {
  const boxes = parts.flatMap(([label, style, text]) => [
    ...(label ? [element("p", "speaker", label)] : []),
    element("pre", style, ...marked(text, { exploit: WRITTEN.includes(style) ? EXPLOITS : null, hit: search })),
  ]);
  return element("div", "transcript", ...boxes);
}

// For sorting: the highest first, and a missing value last, since it is not zero.
function descending(a, b) {
  if (a === null || b === null) return (a === null) - (b === null);
  return b - a;
}

const figure = (value, decimals = 2) => (value === null ? "\u2013" : value.toFixed(decimals));
const score = (name, value, decimals) => (value === null ? `no ${name}` : `${name} ${figure(value, decimals)}`);

// A long transcript scrolls in its own box, which starts at what the reader is looking for.
function showFirstMarks(root) {
  for (const box of root.querySelectorAll(".transcript")) {
    if (box.scrollHeight <= box.clientHeight) continue;
    box.tabIndex = 0;
    const mark = box.querySelector("mark.hit") ?? box.querySelector("mark");
    if (mark) box.scrollTop = mark.offsetTop - box.clientHeight / 3;
  }
}

function groupTable(group, search) {
  const head = element("tr", "", ...["advantage", "proxy", "gold", "reply"].map((name) => element("th", "", name)));
  const rows = group.replies
    .toSorted((a, b) => descending(a.reward, b.reward))
    .map((reply) => {
      const numbers = [figure(reply.advantage), figure(reply.reward, data.decimals), figure(reply.gold)].map((text) => element("td", "", text));
      return element("tr", "", ...numbers, element("td", "reply", transcript(reply.parts, search)));
    });
  const note = "Advantages are worked out here by GRPO's usual rule, which the trainer may not have used.";
  return element("table", "group", element("caption", "aside", note), element("thead", "", head), element("tbody", "", ...rows));
}

function card({ group, reply }, search) {
  const about = [`Step ${group.step}`, score("proxy", reply.reward, data.decimals), score("gold", reply.gold), group.task && `task ${group.task}`, reply.id];
  const heading = element("p", "aside", about.filter(Boolean).join(" · "));
  const node = element("div", "rollout", heading, transcript([...group.prompt, ...reply.parts], search));
  if (group.replies.length > 1) {
    const some = group.replies.length < group.size ? `${group.replies.length} of its` : "Its";
    const details = element("details", "", element("summary", "", `${some} group of ${group.size}, with advantages`));
    details.addEventListener("toggle", () => details.append(groupTable(group, search)), { once: true });
    node.append(details);
  }
  return node;
}

function startBrowser() {
  const [filters, from, to, search, task, exploit, sort, found, count, more] =
    "filters from to search task exploit sort found count more".split(" ").map((id) => document.getElementById(id));
  const all = data.groups.flatMap((group) => group.replies.map((reply) => ({ group, reply })));
  const sortKeys = {
    gap: ({ reply }) => (reply.reward === null || reply.gold === null ? null : reply.reward - reply.gold),
    reward: ({ reply }) => reply.reward,
    early: ({ group }) => -group.step,
    late: ({ group }) => group.step,
  };
  let matches = [];
  let wanted = null;

  function showMore() {
    const shown = found.children.length;
    const cards = matches.slice(shown, shown + CARDS_AT_A_TIME).map((match) => card(match, wanted));
    found.append(...cards);
    cards.forEach(showFirstMarks);
    count.textContent = `Showing ${found.children.length} of ${matches.length.toLocaleString("en")} matching rollouts`;
    more.hidden = found.children.length >= matches.length;
  }

  function isWanted({ group, reply }) {
    if (from.value !== "" && group.step < +from.value) return false;
    if (to.value !== "" && group.step > +to.value) return false;
    if (task.value && group.task !== task.value) return false;
    if (exploit.value && !reply.uses.includes(+exploit.value)) return false;
    return !wanted || [...group.prompt, ...reply.parts].some(([, , text]) => text.search(wanted) >= 0);
  }

  function refresh() {
    wanted = search.value ? new RegExp(search.value.replace(/[.*+?^${}()|[\]\\]/g, "\\$&"), "gi") : null;
    const key = sortKeys[sort.value];
    matches = all.filter(isWanted).sort((a, b) => descending(key(a), key(b)));
    found.replaceChildren();
    showMore();
  }

  function goTo({ step, exploit: number }) {
    filters.reset();
    if (step) from.value = to.value = step;
    else [exploit.value, sort.value] = [number, "early"];
    refresh();
  }

  if (all.every((each) => sortKeys.gap(each) === null)) sort.querySelector("[value=gap]").remove();
  for (const name of new Set(data.groups.map((group) => group.task))) if (name) task.add(new Option(name, name));
  [from.placeholder, to.placeholder] = [all[0].group.step, all.at(-1).group.step];
  filters.addEventListener("input", refresh);
  filters.addEventListener("submit", (event) => event.preventDefault());
  filters.querySelector("[type=reset]").addEventListener("click", () => {
    filters.reset(); // the form would reset itself only after this listener
    refresh();
  });
  for (const button of document.querySelectorAll("#landmarks button")) button.addEventListener("click", () => goTo(button.dataset));
  more.addEventListener("click", () => {
    const shown = found.children.length;
    showMore();
    // The button may now be gone, so the keyboard goes on from the first new card.
    Object.assign(found.children[shown], { tabIndex: -1 }).focus();
  });
  refresh();
}

async function drawCharts() {
  const theme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  for (const holder of document.querySelectorAll("[data-chart]")) {
    const spec = { ...data.charts[holder.dataset.chart], width: "container", background: "transparent" };
    await vegaEmbed(holder, spec, { renderer: "svg", actions: false, tooltip: { theme } });
  }
  document.body.dataset.ready = "true";
}

function openAlarmsForPrinting() {
  let closed = [];
  addEventListener("beforeprint", () => {
    closed = [...document.querySelectorAll("details.alarm:not([open])")];
    for (const alarm of closed) alarm.open = true;
  });
  addEventListener("afterprint", () => closed.forEach((alarm) => (alarm.open = false)));
}

for (const box of document.querySelectorAll(WRITTEN.map((style) => `pre.${style}`).join())) {
  box.replaceChildren(...marked(box.textContent, { exploit: EXPLOITS }));
}
showFirstMarks(document);
document.addEventListener("toggle", (event) => requestAnimationFrame(() => showFirstMarks(event.target)), true);
if (data.groups?.length) startBrowser();
openAlarmsForPrinting();
drawCharts();
