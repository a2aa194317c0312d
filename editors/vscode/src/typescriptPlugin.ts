/**
 * A plugin for VS Code's TypeScript server. It lets Perch ask which imports a move would change,
 * and keeps VS Code from offering to update them after Perch's own moves, outside the review.
 */
interface Request {
  arguments: { newFilePath: string };
}

/** The destinations of Perch's latest moves. */
interface Config {
  moved?: string[];
}

interface Project {
  config: Config;
  languageService: unknown;
  session?: { handlers?: Map<string, (request: Request) => unknown> };
}

const COMMAND = "getEditsForFileRename";
/** Other extensions may send only requests whose names start with an underscore. */
const OWN_COMMAND = `_perch:${COMMAND}`;

let moved: string[] = [];

export = () => ({
  create({ config, languageService, session: { handlers } = {} }: Project) {
    moved = config.moved ?? moved;
    const handler = handlers?.get(COMMAND);
    if (handlers && handler && !handlers.has(OWN_COMMAND)) {
      handlers.set(OWN_COMMAND, handler);
      handlers.set(COMMAND, (request) =>
        moved.includes(request.arguments.newFilePath)
          ? { response: [], responseRequired: true }
          : handler(request),
      );
    }
    return languageService;
  },
  onConfigurationChanged(config: Config) {
    moved = config.moved ?? [];
  },
});
