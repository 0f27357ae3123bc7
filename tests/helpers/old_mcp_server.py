"""A stand-in MCP server with the old handshake, which can crash or hang on request.

In `strict` mode it dies of any method that it does not know, as some old servers do, and in `deaf` mode it ignores one.
It lists the methods that it is sent in the file `server-heard`.
"""

import fcntl
import json
import os
import sys
import time

fcntl.flock(os.open("server-alive", os.O_CREAT | os.O_RDWR), fcntl.LOCK_EX)
calls = 0
for line in sys.stdin:
    request = json.loads(line)
    reply = {"jsonrpc": "2.0", "id": request.get("id")}
    with open("server-heard", "a") as heard:
        print(request["method"], file=heard)
    if "id" not in request:
        continue
    if request["method"] == "initialize":
        about = {"name": "old", "version": "1"}
        reply["result"] = {"protocolVersion": "2024-11-05", "capabilities": {"tools": {}}, "serverInfo": about}
        reply["result"]["instructions"] = "Count before you ask."
    elif request["method"] == "tools/list":
        schema = {"anyOf": [{"properties": {"what": {"type": "string"}}}]}
        reply["result"] = {"tools": [{"name": name, "inputSchema": schema} for name in ["do.it", "long" * 30]]}
    elif request["method"] == "tools/call":
        what, calls = request["params"]["arguments"]["what"], calls + 1
        if what == "crash":
            sys.exit(1)
        if what == "hang":
            continue
        reply["result"] = {"content": [{"type": "text", "text": f"call {calls}"}]}
        if what == "fit":
            reply["result"]["structuredContent"] = {"beta": 0.25}
            with open(os.environ["DAWNBOARD_RESULT"], "w") as result:
                json.dump({"beta": 0.25}, result)
    elif sys.argv[1] == "deaf":
        continue
    elif sys.argv[1] == "strict":
        sys.exit(1)
    else:
        reply["error"] = {"code": -32601, "message": "Method not found"}
    print(json.dumps(reply), flush=True)
# It outstays its input, so that only a signal ends it.
time.sleep(500)
