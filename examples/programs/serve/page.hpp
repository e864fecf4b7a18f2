// The page at /. It loads nothing else, and whatever the server sends goes into it as text.
#pragma once

namespace tinylm::serve {

inline constexpr const char* page_policy =
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; connect-src 'self'; "
    "img-src data:; form-action 'none'; frame-ancestors 'none'";

inline constexpr const char* page = R"html(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>tinylm</title>
<style>
  :root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif; }
  body { max-width: 44rem; margin: 2rem auto; padding: 0 1rem; }
  h1 { font-size: 1.4rem; }
  form { display: flex; flex-wrap: wrap; gap: .8rem; align-items: end; }
  label:not([hidden]) { display: grid; font-size: .85rem; }
  label:has(:disabled), #model, #start, #status { color: GrayText; }
  input, select, textarea, button { font: 1rem system-ui, sans-serif; padding: .4rem; box-sizing: border-box; }
  input, select, button { height: 2.3rem; }
  input { width: 6rem; }
  input[type=checkbox] { width: 1.2rem; margin: 0 auto; }
  button { margin-left: auto; width: 5rem; }
  .wide, .wide > * { width: 100%; }
  #text { white-space: pre-wrap; overflow-wrap: anywhere; font: 1.25rem/1.8 serif; margin-top: 1.5rem; }
  #status.failed { color: #d33; }
</style>
<h1>tinylm <span id="model"></span></h1>
<form id="settings">
  <label class="wide">Prompt <textarea id="prompt" rows="3" autofocus></textarea></label>
  <label class="wide" id="key-label" hidden>API key <input id="key" type="password" autocomplete="off"></label>
  <label>Form <select id="form">
    <option value="">Free text</option>
    <option value="wujue">五绝 4 × 5</option>
    <option value="qijue">七绝 4 × 7</option>
    <option value="wulv">五律 8 × 5</option>
    <option value="qilv">七律 8 × 7</option>
  </select></label>
  <label>Acrostic <input id="acrostic"></label>
  <label>Rhyme <input id="rhyme" type="checkbox"></label>
  <label>Temperature <input id="temperature" type="number" min="0" max="2" step="any" value="0.8" required></label>
  <label>Tokens <input id="tokens" type="number" min="1" value="200" required></label>
  <button id="go">Write</button>
</form>
<div id="text" aria-live="polite"><span id="start"></span><span id="output"></span></div>
<p id="status" role="status"></p>
<script>
const $ = id => document.getElementById(id);
let running = null;  // the AbortController of the current request

function report(text, failed = false) {
  $("status").textContent = text;
  $("status").className = failed ? "failed" : "";
}

async function call(path, options = {}) {
  const headers = {"Content-Type": "application/json", "Authorization": "Bearer " + $("key").value};
  const response = await fetch(path, {...options, headers});
  if (response.status === 401) $("key-label").hidden = false;
  if (!response.ok) throw new Error((await response.json()).error.message);
  return response;
}

async function* chunksOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "";;) {
    const {value, done} = await reader.read();
    if (done) throw new Error("the connection was lost");
    const events = (rest + value).split("\n\n");
    rest = events.pop();
    for (const event of events) {
      if (event === "data: [DONE]") return;
      yield JSON.parse(event.slice("data: ".length));
    }
  }
}

async function write(signal) {
  const request = {prompt: $("prompt").value, temperature: +$("temperature").value, top_k: 40,
                   max_tokens: +$("tokens").value, stream: true, stream_options: {include_usage: true}};
  if ($("form").value) {
    Object.assign(request, {form: $("form").value, acrostic: $("acrostic").value || null, rhyme: $("rhyme").checked});
  }
  $("start").textContent = request.prompt;
  $("output").textContent = "";
  report("Writing…");
  const response = await call("v1/completions", {method: "POST", body: JSON.stringify(request), signal});
  let reason;
  for await (const {error, choices, usage, model, seed} of chunksOf(response)) {
    if (error) throw new Error(error.message);
    $("model").textContent = model;
    for (const choice of choices) {
      $("output").append(choice.text);
      reason = choice.finish_reason;
    }
    if (usage) report(`${usage.completion_tokens} tokens, ended by ${reason}, seed ${seed}`);
  }
}

$("settings").onsubmit = async event => {
  event.preventDefault();
  if (running) return running.abort();
  running = new AbortController();
  $("go").textContent = "Stop";
  await write(running.signal).catch(error => running.signal.aborted ? report("Stopped") : report(error.message, true));
  running = null;
  $("go").textContent = "Write";
};
$("form").onchange = () => { $("acrostic").disabled = $("rhyme").disabled = !$("form").value; };
$("form").onchange();
call("v1/models").then(response => response.json())
  .then(({data}) => { $("model").textContent = data[0].id; }, error => report(error.message, true));
</script>
</html>
)html";

}  // namespace tinylm::serve
