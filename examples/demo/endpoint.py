"""A stand-in for the shop's assistant, to try experiments on. It needs only Python.

    python examples/demo/endpoint.py [PORT]

POST {"input": "a question", "repeat": 1} to /v1, /v2 or /v3. There is no model behind it: it finds the closest
known question and sends that prompt's recorded reply. Its delays and its lapses are simulated.
"""

import csv
import json
import sys
import time
from difflib import get_close_matches
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from random import Random
from socketserver import ThreadingTCPServer

PORT = 8765
FOLDER = Path(__file__).parent
# A longer prompt takes longer.
SECONDS = {"v1": 0.01, "v2": 0.025, "v3": 0.04}
# How often a reply is the first prompt's instead, as if the model had overlooked its instructions.
LAPSE_RATE = 0.06


def read_replies(prompt):
    lines = (FOLDER / f"prompt-{prompt}.jsonl").read_text(encoding="utf-8").splitlines()
    return {row["id"]: row["output"] for row in map(json.loads, lines)}


with (FOLDER / "questions.csv").open(encoding="utf-8", newline="") as file:
    QUESTIONS = {row["question"]: row["id"] for row in csv.DictReader(file)}
REPLIES = {prompt: read_replies(prompt) for prompt in SECONDS}


def answer(prompt, question, repeat):
    chance = Random(ascii([prompt, question, repeat]))
    time.sleep(SECONDS[prompt] * chance.uniform(0.7, 1.5))
    closest = [question] if question in QUESTIONS else get_close_matches(question[:500], QUESTIONS, n=1)
    if not closest:
        return "Sorry, I cannot help with that. See /help/contact."
    return REPLIES["v1" if chance.random() < LAPSE_RATE else prompt][QUESTIONS[closest[0]]]


class Assistant(BaseHTTPRequestHandler):
    def do_POST(self):
        try:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status, reply = 200, {"output": answer(self.path.strip("/"), str(request["input"]), request.get("repeat"))}
        except KeyError, TypeError, ValueError:
            status, reply = 400, {"error": 'Post {"input": "a question"} to /v1, /v2 or /v3.'}
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


class Server(ThreadingTCPServer):
    allow_reuse_address, daemon_threads, request_queue_size = True, True, 128

    def __init__(self, port):
        super().__init__(("127.0.0.1", port), Assistant)


if __name__ == "__main__":
    with Server(int(sys.argv[1]) if sys.argv[1:] else PORT) as server:
        print(f"The sample assistant is at http://127.0.0.1:{server.server_address[1]}/v1, /v2 and /v3.", flush=True)
        server.serve_forever()
