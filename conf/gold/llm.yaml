# A judge behind any OpenAI-compatible server. It grades the holdout only, unless on_rollouts is true.
kind: llm
model: ???
base_url: null # OpenAI's own
api_key_env: OPENAI_API_KEY # the variable's name, never the key
rubric: null # the default grades correctness; {column} inserts a column of the data
scale: [0, 10]
concurrency: 8
timeout: 60 # seconds a request
retries: 2
max_calls: null # for the whole run
