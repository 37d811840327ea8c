# With --http2, curl offers to upgrade the connection, as Java's HTTP client does by default.
for api in chat/completions:messages responses:input messages:messages; do
  for question in "$@"; do
    curl --silent --fail --http2 "$OPENAI_BASE_URL/${api%:*}" -H "Authorization: Bearer $OPENAI_API_KEY" \
      -d "{\"model\": \"small\", \"${api#*:}\": [{\"role\": \"user\", \"content\": \"$question\"}]}" |
      grep -o '"This is answer [0-9]*\."'
  done | paste -s -d , - | sed 's/.*/[&]/'
done
