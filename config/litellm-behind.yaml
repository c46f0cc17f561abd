# agent → plantail → LiteLLM → providers. Each agent's LiteLLM key is passed on, and is its tenant.
#   litellm --config litellm-behind.yaml --port 4000
#   plantail serve --upstream http://127.0.0.1:4000
model_list:
  - model_name: "*"
    litellm_params:
      model: "openai/*"
      api_base: os.environ/UPSTREAM_URL
      api_key: os.environ/UPSTREAM_KEY
general_settings:
  master_key: os.environ/LITELLM_MASTER_KEY
