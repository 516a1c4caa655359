repartee_test(server_test
  SOURCES calls_test.cc lifetime_test.cc
  DEPS repartee_runtime repartee_scripted repartee_server)

repartee_pytest(commands_test test_commands.py)
repartee_pytest(adapter_test test_adapter.py)
repartee_pytest(chat_test test_chat.py)
repartee_pytest(serve_test test_serve.py)
repartee_pytest(conversation_test test_conversation.py LABELS model)
