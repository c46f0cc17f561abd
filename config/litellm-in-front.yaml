# agent → LiteLLM → plantail → provider. All of LiteLLM's users have its one key, and so are one tenant: a session's
# name means the same plan to all of them. Where they must not share plans, put LiteLLM behind plantail.
#   plantail serve --upstream https://api.openai.com/v1
#   litellm --config litellm-in-front.yaml --port 4000
model_list:
  - model_name: "*"
    litellm_params:
      model: "openai/*"
      api_base: http://127.0.0.1:8787/v1
      api_key: os.environ/UPSTREAM_KEY
general_settings:
  master_key: os.environ/LITELLM_MASTER_KEY
  # For x-plantail-session, and the headers by which agents name their sessions.
  forward_client_headers_to_llm_api: true
