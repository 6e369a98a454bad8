// The page's style. Each kind of bar has a shape of its own, so that no colour has to be told apart.
// Preact escapes this too, so it must hold no double quote, ampersand or less-than sign.

export const PAGE_STYLE = `
:root { color-scheme: light dark; --names: 11rem;
  --page: #f6f5f1; --card: #fff; --text: #1f2328; --dim: #565c64; --rule: #e3e1da;
  --ok: #1f8a70; --bad: #c9372c; --warn: #8a5200; --blue: #3b6fd4; --link: #2a58b5;
  --band: #5b4b8a33; }
@media (prefers-color-scheme: dark) { :root {
  --page: #131518; --card: #1c1f24; --text: #e8e9eb; --dim: #9ba2ab; --rule: #30343b;
  --ok: #45c2a0; --bad: #ff7b6e; --warn: #e8b04a; --blue: #7ea6f6; --link: #7ea6f6;
  --band: #b9a8f038; } }
* { box-sizing: border-box; margin: 0; padding: 0; min-width: 0; }
body { max-width: 70rem; margin: auto; padding: 1.5rem; overflow-wrap: anywhere;
  background: var(--page); color: var(--text); font-variant-numeric: tabular-nums;
  font: 15px/1.5 Inter, system-ui, -apple-system, sans-serif; }
ul { list-style: none; }
ul:empty { display: none; }
code { font: 12.5px/1.5 ui-monospace, Menlo, monospace; }
header { display: flex; flex-wrap: wrap; justify-content: space-between; gap: 0 1rem; }
header, footer, dt, small, summary, figcaption, .results, .legend { color: var(--dim);
  font-size: 13px; }
nav { display: flex; flex-wrap: wrap; gap: 0 1.1rem; margin: .75rem 0 -.75rem; font-size: 14px; }
nav a { padding: .3rem 0; color: var(--link); }
.others { margin-top: .5rem; font-size: 14px; }
footer { margin-top: 2rem; }
h1 { margin: 1rem 0 .75rem; font-size: 1.9rem; line-height: 1.2; letter-spacing: -.02em; }
h2 { margin: 1.75rem 0 .6rem; font-size: 1.1rem; }
h3 { font-size: 1rem; }
.card { padding: 1rem; background: var(--card); border: 1px solid var(--rule); border-radius: 10px; }
.name { font-size: 13.5px; line-height: 1.3; }

.needs, .jobs, .pair { display: grid; gap: .75rem;
  grid-template-columns: repeat(auto-fit, minmax(min(100%, 20rem), 1fr)); }
.pair { align-items: start; row-gap: 0; }
.needs li { display: flex; flex-direction: column; gap: .3rem; border-left: 4px solid var(--warn); }
.needs p { flex: 1; }
.needs code { padding: .4rem .6rem; background: var(--page); border-radius: 6px; user-select: all; }
.kind { color: var(--warn); font-size: 13px; font-weight: 700; letter-spacing: .05em;
  text-transform: uppercase; }

.figures { display: flex; flex-wrap: wrap; gap: .4rem 2.5rem; margin-bottom: .8rem; }
dd { font-size: 1.45rem; font-weight: 650; line-height: 1.2; }

.axis { display: flex; margin-left: var(--names); font-size: 12.5px; line-height: 1.2; }
.axis span { flex: none; overflow-wrap: normal; }
.axis span:not(:empty) { padding: .25rem 0 .25rem 3px; }
.axis span + span { border-left: 1px solid var(--rule); }
.plot, .track, .row { position: relative; }
.behind { position: absolute; inset: 0 0 0 var(--names); }
.behind i, .track i { position: absolute; top: 0; bottom: 0; }
.row { display: grid; grid-template-columns: var(--names) 1fr; align-items: center;
  border-top: 1px solid var(--rule); }
.row .name { padding: .2rem .75rem .2rem 0; }
.track { height: 30px; }
.tick { border-left: 1px solid var(--rule); }
i.outage { min-width: 1px; background: var(--band); }
.track i { min-width: 2px; margin-block: auto; }
.ok, .running, .deferred, .waiting { height: 14px; border-radius: 2px; }
.ok { background: var(--ok); }
.idle { height: 4px; background: var(--dim); opacity: .6; }
.running { height: 6px; background: var(--blue); }
.track .deferred { min-width: 6px; height: 20px; background: var(--card);
  border: 2px solid var(--warn); }
.track .waiting { min-width: 3px; height: 22px; box-shadow: inset 0 0 0 1px var(--warn);
  background: repeating-linear-gradient(135deg, var(--warn) 0 1.5px, var(--card) 1.5px 5px); }
.track .skipped { min-width: 7px; height: 7px; margin-left: -3px; background: var(--card);
  border: 1.5px solid var(--dim); border-radius: 4px; }
.failed { height: 14px; background: var(--bad); }
.failed::after { content: '×'; position: absolute; right: -8px; top: -1px; width: 16px;
  background: var(--bad); color: var(--card); border-radius: 50%; outline: 1.5px solid var(--card);
  font: 700 15px/16px Arial, sans-serif; text-align: center; }
.quota { padding-top: .6rem; }
.quota .name small { display: block; }
.quota .track { height: 52px; border-top: 1px dotted var(--dim); }
.quota .track small { position: absolute; top: 0; left: 3px; font-size: 12px; }
svg { display: block; width: 100%; height: 100%; overflow: visible; }
polygon { fill: var(--blue); opacity: .16; }
polyline { fill: none; stroke: var(--blue); stroke-width: 1.75; stroke-linejoin: round;
  vector-effect: non-scaling-stroke; }
.legend { display: flex; flex-wrap: wrap; gap: 0 1.1rem; margin: .6rem 0 0 var(--names); }
.legend li { display: flex; align-items: center; gap: .4rem; }
.legend .track { flex: none; width: 16px; height: 22px; }
.legend i { width: 100%; }
.legend .failed { width: 50%; background: none; }
.legend .skipped { left: 9px; width: 7px; }

.costs { display: grid; gap: .5rem; font-size: 13.5px; }
.costs li { display: flex; flex-wrap: wrap; gap: 0 .75rem; }
.costs span { margin-left: auto; text-align: right; }
.costs div { width: 100%; }
.costs i { display: block; height: 7px; background: var(--blue); border-radius: 2px; }
.prose { display: grid; gap: .5rem; }
.prose p { font-weight: 550; }
.prose details { margin: 0; }
.delays { padding-left: 1.1rem; list-style: disc; color: var(--dim); font-size: 14px; }

article { font-size: 14px; }
blockquote { padding-inline-start: .7rem; border-inline-start: 3px solid var(--rule);
  white-space: pre-wrap; }
figure, details, .commits, .failures, .uncommitted { margin-top: .5rem; }
.failures { display: grid; gap: .3rem; color: var(--bad); }
.uncommitted { color: var(--warn); }
.commits li { display: flex; align-items: baseline; gap: .6rem; }
.commits code { flex: none; color: var(--dim); }
summary { cursor: pointer; }

@media (max-width: 640px) {
  :root { --names: 0px; }
  body { padding: 1rem; }
  h1 { font-size: 1.6rem; }
  .figures { justify-content: space-between; column-gap: .9rem; }
  dd { font-size: 1.15rem; }
  .axis { font-size: 12px; }
  .row { grid-template-columns: 1fr; padding-top: .25rem; }
  .row .name { justify-self: start; padding: 0 .3rem 0 0;
    background: var(--card); }
  .row:not(.quota) .track { height: 24px; }
  .quota .name small { display: inline; margin-left: .5rem; }
}
`;
