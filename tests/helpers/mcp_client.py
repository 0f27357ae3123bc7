"""Makes the calls listed in a file to `orchestrator mcp` with the official client, and prints what came back."""

import asyncio
import json
import os
import sys
from pathlib import Path

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client


async def main(calls):
    server = StdioServerParameters(command="orchestrator", args=["mcp"], env=dict(os.environ))
    async with stdio_client(server) as (read, write), ClientSession(read, write) as session:
        await session.initialize()
        tools = [tool.model_dump(by_alias=True) for tool in (await session.list_tools()).tools]
        results = [(await session.call_tool(name, arguments)).model_dump(by_alias=True) for name, arguments in calls]
    answers = [{"error": result["isError"], "text": result["content"][0]["text"]} for result in results]
    read_only = [tool["name"] for tool in tools if tool["annotations"]["readOnlyHint"]]
    print(json.dumps({"tools": [tool["name"] for tool in tools], "read_only": read_only, "answers": answers}))


asyncio.run(main(json.loads(Path(sys.argv[1]).read_text())))
