import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";

const gpt = new OpenAI();
const claude = new Anthropic();

// Each API is called plain and streamed, with models of different names so that both first miss.
const apis = [
  async (messages) =>
    (await gpt.chat.completions.create({ model: "a", messages })).choices[0].message.content,
  (messages) => gpt.chat.completions.stream({ model: "b", messages }).finalContent(),
  async (input) => (await gpt.responses.create({ model: "a", input })).output_text,
  async (input) =>
    (await gpt.responses.stream({ model: "b", input }).finalResponse()).output[0].content[0].text,
  async (messages) =>
    (await claude.messages.create({ model: "a", max_tokens: 99, messages })).content[0].text,
  (messages) => claude.messages.stream({ model: "b", max_tokens: 99, messages }).finalText(),
];

for (const ask of apis) {
  const answers = [];
  for (const content of process.argv.slice(2)) answers.push(await ask([{ role: "user", content }]));
  console.log(JSON.stringify(answers));
}
