# SPDX-License-Identifier: MIT
"""In the guest: waits for llama-server, asks it a question, and prints the answer."""

import json
import time
from urllib.error import URLError
from urllib.request import Request, urlopen

SERVER = "http://127.0.0.1:8080"
QUESTION = {
    "messages": [{"role": "user", "content": "What is the capital of France?"}],
    "temperature": 0,
    "max_tokens": 8,
}


def wait(seconds: int) -> None:
    for _ in range(seconds):
        try:
            urlopen(f"{SERVER}/health").close()
            return
        except URLError:
            time.sleep(1)
    raise SystemExit("llama-server did not become ready")


wait(300)
request = Request(
    f"{SERVER}/v1/chat/completions",
    json.dumps(QUESTION).encode(),
    {"Content-Type": "application/json"},
)
print(json.load(urlopen(request))["choices"][0]["message"]["content"])
