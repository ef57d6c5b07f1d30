"""A provider that asks the sandbox once for each kind of request, and then repeats the answer.

It parses nothing, so every route costs it the same, and takes little from the gateway's cores.
"""

import sys

from aiohttp import ClientSession, web

port, sandbox_url = sys.argv[1:]
replies = {}


async def ask_sandbox(request):
    body, headers = await request.read(), {"content-type": request.headers["content-type"]}
    async with (
        ClientSession() as session,
        session.post(sandbox_url + request.raw_path, data=body, headers=headers) as reply,
    ):
        reply.raise_for_status()
        return reply.content_type, reply.content_length, await reply.read()


async def answer(request):
    kind = request.raw_path, request.content_length
    if kind not in replies:
        replies[kind] = await ask_sandbox(request)
    await request.release()
    content_type, length, body = replies[kind]
    response = web.Response(body=body, content_type=content_type)
    if length is None:
        response.enable_chunked_encoding()
    return response


app = web.Application(client_max_size=2**25)
app.router.add_post("/{path:.*}", answer)
web.run_app(app, host="127.0.0.1", port=int(port), access_log=None)
