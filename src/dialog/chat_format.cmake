# Defines repartee_chat_format.
