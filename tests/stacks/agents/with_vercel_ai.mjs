// Runs as one module with the snippet, which defines `provider` and `answer`.
import { readFileSync } from "node:fs";
import { openai } from "@ai-sdk/openai";
import { generateText, stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const job = JSON.parse(readFileSync(0, "utf8"));
const executed = [];

const models = {
  chat: () => openai.chat(job.model),
  responses: () => openai.responses(job.model),
  anthropic: async () => (await import("@ai-sdk/anthropic")).anthropic(job.model),
};

const getLoan = tool({
  description: job.tool.description,
  inputSchema: z.fromJSONSchema(job.tool.parameters),
  execute: (input) => {
    const result = job.loans[input.loan_id] ?? job.not_found;
    executed.push({ name: "get_loan", arguments: input, result });
    return result;
  },
});

async function runAgent(question, options) {
  const generate = job.features.includes("stream") ? streamText : generateText;
  const result = await generate({
    model: await models[job.features[0]](),
    system: job.instructions,
    prompt: question,
    tools: { get_loan: getLoan },
    stopWhen: stepCountIs(5),
    ...options,
  });
  await result.consumeStream?.();
  return result.text;
}

const text = await answer(job.questions[0], job.session_id);
await provider.shutdown();
console.log(JSON.stringify([{ final_answer: text, tools_executed: executed }]));
