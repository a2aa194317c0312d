"""Code actions and commands, through the bare client."""


def span(first, last=None, column=0, start=0):
    end = {"line": first if last is None else last, "character": column}
    return {"start": {"line": first, "character": start}, "end": end}


def offered(client, uri, where=None, **context):
    """The commands of the code actions, by title. One with an edit is given whole."""
    actions = client.request(
        "textDocument/codeAction",
        textDocument={"uri": uri},
        range=where or span(0),
        context={"diagnostics": []} | context,
    )
    return {action["title"]: action.get("command", action) for action in actions}


def run(client, command, *arguments):
    return client.request("workspace/executeCommand", command=command, arguments=arguments)


def execute(client, command):
    return run(client, command["command"], *command.get("arguments", []))
