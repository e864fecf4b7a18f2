"""The checks of tinylm-serve's page, in headless Chromium."""

import base64
import json
import re
import time
import urllib.request
from pathlib import Path
from typing import Any

import openai
from check_tokenizers import run
from server_process import KEY, check

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'


class Browser:
    """As much of the WebDriver protocol as the page needs."""

    def __init__(self, driver_url: str) -> None:
        self.url = driver_url
        flags = [
            "--headless",
            "--no-sandbox",
            "--window-size=900,640",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ]
        session = self.send(
            "session", {"capabilities": {"alwaysMatch": {"goog:chromeOptions": {"args": flags}}}}
        )
        self.url += f"/session/{session['sessionId']}"

    def send(self, command: str, body: object = None, method: str | None = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"{self.url}/{command}".rstrip("/"), data, method=method)
        with urllib.request.urlopen(request) as response:
            return json.load(response)["value"]

    def element(self, selector: str) -> str:
        (name,) = self.send("element", {"using": "css selector", "value": selector}).values()
        return f"element/{name}"

    def click(self, selector: str) -> None:
        self.send(f"{self.element(selector)}/click", {})

    def fill(self, selector: str, text: str) -> None:
        self.send(f"{self.element(selector)}/clear", {})
        self.send(f"{self.element(selector)}/value", {"text": text})

    def read(self, selector: str, name: str = "textContent") -> Any:
        return self.send(f"{self.element(selector)}/property/{name}")

    def comes_to_show(self, selector: str, pattern: str) -> bool:
        deadline = time.monotonic() + 30
        while not (found := re.search(pattern, self.read(selector))) and time.monotonic() < deadline:
            time.sleep(0.02)
        return found is not None


def open_page(browser: Browser, client: openai.OpenAI) -> None:
    browser.send("url", {"url": str(client.base_url).removesuffix("v1/")})
    check("the page asks for the key", browser.comes_to_show("#status", "API key"))
    browser.fill("#key", KEY + "\t")
    check("the page names the model", browser.comes_to_show("#model", "."))


def check_chat_page(browser: Browser) -> None:
    browser.fill("#temperature", "0")
    for question in ("My name is Ada. Say hello.", "What is my name?"):
        browser.fill("#prompt", question + "\n")
        browser.comes_to_show("#status", "ended by")
    check("a chat remembers its turns", browser.comes_to_show("#turns", r"my name\?.*Ada"))
    browser.click("#clear")
    check("it can be cleared", browser.read("#turns") == "")
    browser.click("option[value='']")


def check_streaming_page(browser: Browser) -> None:
    browser.fill("#prompt", "Here are all numbers up to 1000: " + ", ".join(map(str, range(1, 13))))
    browser.fill("#temperature", "0")
    browser.fill("#tokens", "4000")
    browser.click("#go")
    check(
        "text shows while it is written",
        browser.comes_to_show("#output", "13, 14") and browser.read("#go").startswith("Stop"),
    )
    browser.click("#go")
    check("it can be stopped", browser.comes_to_show("#status", "Stopped"))


def check_poem_page(browser: Browser, screenshot: Path | None) -> None:
    browser.fill("#prompt", MARKUP[:20])
    browser.fill("#temperature", "0")
    browser.click("#go")
    is_shown = browser.comes_to_show("#status", "ended by") and browser.read("#text").startswith(MARKUP)
    has_elements = any(browser.read(part, "childElementCount") for part in ("#start", "#output"))
    check(
        "markup from the model stays text",
        is_shown and not has_elements and browser.send("title") == "tinylm",
    )
    browser.fill("#prompt", "𠮷")
    browser.click("#go")
    check("an error is shown", browser.comes_to_show("#status", "𠮷"))
    browser.fill("#prompt", "春江")
    browser.click("option[value=qijue]")
    browser.fill("#acrostic", "春江花月")
    browser.fill("#title", "江月")
    browser.click("#go")
    is_in_rows = browser.comes_to_show("#text", "^春江.{5}，\n江.{6}。\n花.{6}，\n月.{6}。$")
    check("a titled poem, a line to a row", is_in_rows and browser.read("#heading") == "《江月》")
    if screenshot:
        screenshot.write_bytes(base64.b64decode(browser.send("screenshot")))


def train_on_markup_and_verse(programs: Path, scratch: Path) -> Path:
    verse = "春江潮水连海平，海上明月共潮生。江天一色无纤尘，皎皎空中孤月轮。花林似霰年年前。"
    records = [{"text": MARKUP}, {"title": "江月", "text": verse}] * 40
    (scratch / "text.json").write_text(json.dumps(records), encoding="utf-8")
    flags = [
        "--condition",
        "title",
        "--valid",
        scratch / "text.json",
        "--width",
        32,
        "--heads",
        2,
        "--steps",
        200,
    ]
    run(programs / "tinylm-train", scratch / "text.json", *flags, "--context", 64, "--out", scratch / "poet")
    return scratch / "poet"
