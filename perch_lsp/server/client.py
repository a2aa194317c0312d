"""The editor's capabilities, as it declared them in `initialize`."""

from attrs import Factory, frozen

from perch_lsp.server.initialize import InitializeParams, dig, strings
from perch_lsp.server.positions import Positions
from perch_lsp.server.protocol import Method


@frozen
class Client:
    speaks_perch: bool = False
    features: list[str] = Factory(list)
    resource_operations: list[str] = Factory(list)
    takes_document_changes: bool = True
    shows_progress: bool = False
    shows_documents: bool = False
    refreshes_lenses: bool = False
    positions: Positions = Positions()

    @classmethod
    def of(cls, params: InitializeParams) -> "Client":
        declared = params.capabilities
        edits = dig(declared, "workspace", "workspaceEdit")
        versioned = dig(edits, "documentChanges") is not False  # Neovim has it, undeclared
        name = dig(params.client_info, "name")
        shows = dig(declared, "window", "showDocument", "support") is True
        return cls(
            speaks_perch=params.speaks_perch,
            features=strings(dig(declared, "experimental", "perch", "features")),
            resource_operations=strings(dig(edits, "resourceOperations")) if versioned else [],
            takes_document_changes=versioned,
            shows_progress=dig(declared, "window", "workDoneProgress") is True,
            shows_documents=shows or name == "helix",  # Helix has it, undeclared
            refreshes_lenses=dig(declared, "workspace", "codeLens", "refreshSupport") is True,
            positions=Positions(params.encoding, cr_is_text=name == "Neovim"),
        )

    def supports(self, method: Method) -> bool:
        """Return whether the editor supports that `perch/` method."""
        return self.speaks_perch and (not method.is_feature or method.name in self.features)
