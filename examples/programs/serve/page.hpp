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
  label { display: grid; font-size: .85rem; }
  #model, #start, #status { color: GrayText; }
  input, select, textarea, button { font: 1rem system-ui, sans-serif; padding: .4rem; box-sizing: border-box; }
  input, select, button { height: 2.3rem; }
  input { width: 6rem; }
  input[type=checkbox] { width: 1.2rem; margin: 0 auto; }
  #go { margin-left: auto; width: 6rem; }
  .wide, .wide > * { width: 100%; }
  [hidden] { display: none !important; }
  #heading { font: 1.1rem serif; margin: 1.5rem 0 0; color: GrayText; }
  #text, #turns p { white-space: pre-wrap; overflow-wrap: anywhere; }
  #text { font: 1.25rem/1.8 serif; margin-top: .5rem; }
  #turns p { padding: .5rem .8rem; border-radius: .5rem; background: color-mix(in srgb, GrayText 12%, transparent); }
  #turns .user { margin-left: 20%; background: color-mix(in srgb, #37c 20%, transparent); }
  #status.failed { color: #d33; }
</style>
<h1>tinylm <span id="model"></span></h1>
<div id="turns" aria-live="polite"></div>
<form id="settings">
  <label class="wide"><span id="prompt-name"></span><textarea id="prompt" rows="2" autofocus></textarea></label>
  <label class="wide" id="key-label" hidden>API key 密钥 <input id="key" type="password" autocomplete="off"></label>
  <label>Form 体裁 <select id="form">
    <option value="">Free text 自由文本</option>
    <option value="chat" id="chat-option" hidden>Chat 对话</option>
    <option value="wujue">4 × 5 五绝</option>
    <option value="qijue">4 × 7 七绝</option>
    <option value="wulv">8 × 5 五律</option>
    <option value="qilv">8 × 7 七律</option>
    <option value="tune" id="tune-option" hidden>Lyric 词</option>
    <option value="couplet">Couplet 对联</option>
  </select></label>
  <label>Tune 词牌 <input id="tune" list="tunes" required><datalist id="tunes"></datalist></label>
  <label>Title 题目 <input id="title"></label>
  <label>Poet 作者 <input id="author"></label>
  <label>Acrostic 藏头 <input id="acrostic"></label>
  <label>Tones and rhyme 格律 <input id="regulated" type="checkbox" checked></label>
  <label>Temperature 温度 <input id="temperature" type="number" min="0" max="2" step="any" value="0.8" required></label>
  <label>Tokens 长度 <input id="tokens" type="number" min="1" value="200" required></label>
  <button id="clear" type="button">Clear 清空</button>
  <button id="go">Write 写</button>
</form>
<p id="heading"></p>
<div id="text" aria-live="polite"><span id="start"></span><span id="output"></span></div>
<p id="status" role="status"></p>
<script>
const $ = id => document.getElementById(id);
let running = null;  // the AbortController of the current request
let model = null;    // what /v1/models says of it
let messages = [];   // the chat so far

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

// Streams the answer into show(text), and returns it.
async function ask(path, fields, signal, show) {
  const request = {...fields, temperature: +$("temperature").value, top_k: 40, max_tokens: +valueOf("tokens") || null,
                   stream: true, stream_options: {include_usage: true}};
  report("Writing… 正在写…");
  const response = await call(path, {method: "POST", body: JSON.stringify(request), signal});
  let reason, text = "";
  for await (const {error, choices, usage, seed} of chunksOf(response)) {
    if (error) throw new Error(error.message);
    for (const choice of choices) {
      show(text += choice.text ?? choice.delta.content);
      reason = choice.finish_reason;
    }
    if (usage) report(`${usage.completion_tokens} tokens, ended by ${reason}, seed ${seed}`);
  }
  return text;
}

const valueOf = id => $(id).disabled ? "" : $(id).value.trim();
const inRows = verse => verse.trim().replace(/([，。？！；：])\s*/g, "$1\n");

async function write(signal) {
  const form = $("form").value;
  const fields = {prompt: $("prompt").value, title: valueOf("title"), author: valueOf("author")};
  if (form) {
    Object.assign(fields, form === "tune" ? {tune: valueOf("tune")} : {form},
                  {acrostic: valueOf("acrostic"), free_tones: !$("regulated").checked});
  }
  const name = [fields.tune, fields.title].filter(Boolean).join("·");
  const start = form === "couplet" ? fields.prompt.trim().replace(/[，。？！；：,.]?$/, "\n") : fields.prompt;
  const layOut = form && form !== "couplet" ? inRows : text => text;
  $("heading").textContent = (name && `《${name}》`) + (fields.author && `拟${fields.author}`);
  $("start").textContent = layOut(start);
  $("output").textContent = "";
  await ask("v1/completions", fields, signal, text => { $("output").textContent = layOut(text); });
}

// A turn that fails before its first word is taken back, so that the roles still alternate.
async function chat(signal) {
  const turns = [{role: "user", content: $("prompt").value}, {role: "assistant", content: ""}];
  const rows = turns.map(({role, content}) =>
      Object.assign(document.createElement("p"), {className: role, textContent: content}));
  $("turns").append(...rows);
  $("prompt").value = "";
  try {
    await ask("v1/chat/completions", {messages: [...messages, turns[0]]}, signal,
              text => { rows[1].textContent = turns[1].content = text; });
  } finally {
    if (turns[1].content) {
      messages.push(...turns);
    } else {
      rows.forEach(row => row.remove());
      $("prompt").value = turns[0].content;
    }
  }
}

// Shows the fields that this form and this model have a use for.
function arrange() {
  const form = $("form").value, isChat = form === "chat", isVerse = form !== "" && !isChat;
  const has = condition => !isChat && form !== "couplet" && model?.conditions.includes(condition);
  const shown = {tune: form === "tune", title: has("title"), author: has("author"), regulated: isVerse,
                 acrostic: isVerse && form !== "couplet", tokens: !isVerse};
  for (const [id, isShown] of Object.entries(shown)) $(id).disabled = $(id).parentElement.hidden = !isShown;
  $("clear").hidden = $("turns").hidden = !isChat;
  $("text").hidden = $("heading").hidden = isChat;
  $("prompt").required = isChat || form === "couplet";
  $("prompt-name").textContent = isChat ? "Message 消息" : form === "couplet" ? "First line 上联"
                                 : isVerse ? "Beginning, if any 起句（可不填）" : "Prompt 提示";
}

async function describeModel() {
  [model] = (await (await call("v1/models")).json()).data;
  $("model").textContent = model.id;
  $("tunes").replaceChildren(...model.tunes.map(tune => new Option(tune)));
  $("tune-option").hidden = model.tunes.length === 0;
  $("chat-option").hidden = !model.chat;
  if (!$("form").value && !$("prompt").value) $("form").value = model.chat ? "chat" : model.writes_verse ? "qijue" : "";
  arrange();
  report("");
}

$("settings").onsubmit = async event => {
  event.preventDefault();
  if (running) return;
  running = new AbortController();
  $("go").textContent = "Stop 停";
  await ($("form").value === "chat" ? chat : write)(running.signal)
      .catch(error => running.signal.aborted ? report("Stopped 已停止") : report(error.message, true));
  running = null;
  $("go").textContent = "Write 写";
};
$("go").onclick = event => {
  if (running) event.preventDefault();
  running?.abort();
};
$("prompt").onkeydown = event => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || $("form").value !== "chat") return;
  event.preventDefault();
  $("settings").requestSubmit();
};
$("clear").onclick = () => { messages = []; $("turns").replaceChildren(); };
$("form").onchange = arrange;
$("key").onchange = () => describeModel().catch(error => report(error.message, true));
arrange();
$("key").onchange();
</script>
</html>
)html";

}  // namespace tinylm::serve
