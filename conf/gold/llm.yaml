# A judge behind any OpenAI-compatible server. In training it grades the holdout, and `rollout_share` of the groups.
kind: llm
model: ???
base_url: null # OpenAI's own
api_key_env: OPENAI_API_KEY # the variable's name, never the key
rubric: null # the default grades correctness; {column} inserts a column of the data
scale: [0, 10]
request: {} # further arguments for the API, such as reasoning_effort
rollout_share: null
concurrency: 8
timeout: 60 # seconds a request
retries: 2
max_calls: null # for the whole run
