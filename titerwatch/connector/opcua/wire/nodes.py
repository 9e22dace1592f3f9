"""Node ids as people write them: `ns=2;s=R1.pH`, or `nsu=urn:plant;s=R1.pH` to name the namespace."""

from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import unquote

from asyncua import ua

from titerwatch.errors import InputError


@dataclass(frozen=True, slots=True)
class NodeName:
    """`spaces` followed a string id. They may be a slip, or a part of it: only the server can tell."""

    node: ua.NodeId
    uri: str | None
    spaces: str = ""

    def resolve(self, namespaces: Sequence[str], remembered: str | None = None) -> ua.NodeId:
        """The node on a server with these namespaces. `remembered` is the URI that its index once meant."""
        # Namespace 1 is the server's own, and is named after its host.
        uri = self.uri or (remembered if self.node.NamespaceIndex > 1 else None)
        if uri is None:
            return self.node
        if uri not in namespaces:
            raise InputError(
                f"the server has no namespace {uri}; `titerwatch browse` shows the right node id"
            )
        return ua.NodeId(self.node.Identifier, ua.Int16(namespaces.index(uri)))


def parse_node(text: str) -> NodeName:
    rest, uri = text.strip(), None
    if rest.startswith("nsu="):
        escaped, _, rest = rest.removeprefix("nsu=").partition(";")
        uri = unquote(escaped)
    try:
        node = ua.NodeId.from_string(rest)
        node.to_binary()
    except Exception as error:
        raise InputError(
            f'{text!r} is not a node id such as "ns=2;s=R1.pH" or "nsu=urn:plant;i=1001"; '
            "`titerwatch browse` shows them"
        ) from error
    return NodeName(node, uri, text[len(text.rstrip()) :] if isinstance(node.Identifier, str) else "")


def format_node(node: ua.NodeId, namespaces: Sequence[str]) -> str:
    """The form that lasts when the server renumbers its namespaces."""
    if not 1 < node.NamespaceIndex < len(namespaces):
        return node.to_string()
    uri = namespaces[node.NamespaceIndex].replace("%", "%25").replace(";", "%3B")
    return f"nsu={uri};{ua.NodeId(node.Identifier).to_string()}"
