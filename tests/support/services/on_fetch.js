// An app on Node's own fetch, which tries three times with no pause. It logs each attempt.
const body = JSON.stringify({ stream: true, messages: [{ role: "user", content: "hello" }] });

async function ask() {
  for (let attempt = 0; attempt < 3; attempt++) {
    const reply = await fetch("https://api.openai.com/v1/chat/completions", { method: "POST", body });
    const isWhole = (await reply.text()).endsWith("data: [DONE]\n\n");
    console.log("status", reply.status);
    if (isWhole) return { answer: "streamed" };
  }
  return { answer: "Try later.", degraded: true };
}

require("http").createServer(async (_, reply) => reply.end(JSON.stringify(await ask()))).listen(8000);
