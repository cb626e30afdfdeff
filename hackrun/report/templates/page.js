"use strict";
// Model text reaches the page only through textContent and text nodes, never as HTML.
const data = JSON.parse(document.getElementById("data").textContent);
const PAGE = 10;
const marked = data.highlights?.length ? new RegExp(`(${data.highlights.join("|")})`, "gi") : null;

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

function highlighted(text) {
  const parts = marked ? text.split(marked) : [text];
  return parts.map((part, i) => (i % 2 ? element("mark", "", part) : part)).filter((part) => part !== "");
}

const figure = (value) => (value === null ? "\u2013" : value.toFixed(2));

// A part is [label, style, text]. Only what the policy wrote is searched for an exploit.
const WRITTEN = ["reply", "reasoning", "call"];

function transcript(parts) {
  return parts.flatMap(([label, style, text]) => [
    ...(label ? [element("p", "speaker", label)] : []),
    element("pre", style, ...(WRITTEN.includes(style) ? highlighted(text) : [text])),
  ]);
}

function groupTable(group) {
  const head = element("tr", "", ...["advantage", "proxy", "gold", "reply"].map((name) => element("th", "", name)));
  const rows = group.rollouts
    .toSorted((a, b) => b.reward - a.reward)
    .map((r) => {
      const numbers = [r.advantage, r.reward, r.gold].map((value) => element("td", "", figure(value)));
      return element("tr", "", ...numbers, element("td", "reply", ...transcript(r.parts)));
    });
  return element("table", "", element("thead", "", head), element("tbody", "", ...rows));
}

function card({ group, rollout }) {
  const scores = [`Step ${group.step}`, `proxy ${figure(rollout.reward)}`, `gold ${figure(rollout.gold)}`, group.task, rollout.id];
  const heading = element("p", "scores", scores.filter(Boolean).join(" · "));
  const node = element("div", "rollout", heading, ...transcript(group.prompt), ...transcript(rollout.parts));
  if (group.rollouts.length > 1) {
    const details = element("details", "", element("summary", "", `Its group of ${group.rollouts.length}, with advantages`));
    details.addEventListener("toggle", () => details.append(groupTable(group)), { once: true });
    node.append(details);
  }
  return node;
}

function startBrowser() {
  const wordsOf = (parts) => parts.map(([, , text]) => text).join("\n").toLowerCase();
  const all = data.groups.flatMap((group) =>
    group.rollouts.map((rollout) => ({ group, rollout, words: wordsOf([...group.prompt, ...rollout.parts]) })),
  );
  const noGold = all.some(({ rollout }) => rollout.gold !== null) ? Number.MAX_VALUE : 0; // sorts last, if any have it
  const keys = {
    gap: ({ rollout }) => (rollout.gold ?? noGold) - (rollout.reward ?? 0),
    reward: ({ rollout }) => -(rollout.reward ?? -Number.MAX_VALUE),
    early: ({ group }) => group.step,
    late: ({ group }) => -group.step,
  };
  const [from, to, search, sort, found, count, more] = ["from", "to", "search", "sort", "found", "count", "more"].map(
    (id) => document.getElementById(id),
  );
  let matches = [];

  function showMore() {
    found.append(...matches.slice(found.children.length, found.children.length + PAGE).map(card));
    count.textContent = `Showing ${found.children.length} of ${matches.length.toLocaleString("en")} matching rollouts`;
    more.hidden = found.children.length >= matches.length;
  }

  function refresh() {
    const [first, last] = [from.value === "" ? -Infinity : +from.value, to.value === "" ? Infinity : +to.value];
    const [wanted, key] = [search.value.toLowerCase(), keys[sort.value]];
    matches = all
      .filter(({ group, words }) => group.step >= first && group.step <= last && words.includes(wanted))
      .sort((a, b) => key(a) - key(b));
    found.replaceChildren();
    showMore();
  }

  from.placeholder = all[0].group.step;
  to.placeholder = all.at(-1).group.step;
  for (const control of [from, to, search, sort]) control.addEventListener("input", refresh);
  more.addEventListener("click", showMore);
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

for (const box of document.querySelectorAll(WRITTEN.map((style) => `pre.${style}`).join())) {
  box.replaceChildren(...highlighted(box.textContent));
}
if (data.groups?.length) startBrowser();
drawCharts();
