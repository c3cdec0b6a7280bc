"""Asks a server which file a call's model is, and keeps track of the models that the board has loaded."""

import asyncio
import re
from dataclasses import dataclass, field

from testbed.rig.language.costs import Board, Costs
from testbed.rig.language.gguf import UnreadableModel, read_header
from testbed.rig.language.prompts import Prompt, PromptCache
from testbed.rig.language.requests import Request
from testbed.rig.language.schedule import LoadedModel
from testbed.rig.language.shape import Shape, shape_of
from testbed.rig.language.upstream import Headers, Upstream
from testbed.rig.language.vocabulary import Vocabulary
from testbed.wire.language import ServerFacts

_OLLAMA_CONTEXT = 4096
_PROMPTS_IN_MEMORY = 64  # llama-server keeps those that leave its slots.


@dataclass
class Model:
    name: str
    path: str
    shape: Shape
    vocabulary: Vocabulary
    slots: int
    options: dict[str, int] = field(default_factory=dict)  # Its own, under Ollama's names.
    system: str = ""
    has_template: bool = True


@dataclass(frozen=True)
class Admission:
    """All that the board needs to begin on a call."""

    model: Model
    loaded: LoadedModel
    prompt: Prompt
    loading: float
    fitted: bool
    spread: tuple[float, float]


class Catalogue:
    def __init__(self, upstream: Upstream, facts: ServerFacts, board: Board, disk_rate: float | None) -> None:
        self._upstream, self._facts, self._board, self._disk_rate = upstream, facts, board, disk_rate
        self.is_ollama = facts["program"] == "ollama"
        self._models: dict[str, Model | UnreadableModel] = {}
        self.loaded: dict[str, LoadedModel] = {}  # By file, as the next is.
        self._loaded_with: dict[str, dict[str, int]] = {}
        self._in_turn = asyncio.Lock()

    def forget_names(self) -> None:
        self._models.clear()

    async def admit(self, request: Request, headers: Headers) -> Admission | None:
        """None if the server has no such model, or is not ready, and so will refuse the call."""
        async with self._in_turn:
            if (model := await self._model(request.model if self.is_ollama else "", headers)) is None:
                return None
            options = model.options | request.options if self.is_ollama else model.options
            threads = min(options.get("num_thread") or self._facts["threads"] or 1024, self._board.cores)
            costs = Costs(model.shape, self._board.rates, max(1, threads))
            is_new = model.path not in self.loaded
            if is_new:
                cache = PromptCache(model.slots if self.is_ollama else _PROMPTS_IN_MEMORY)
                self.loaded[model.path] = LoadedModel(costs, model.slots, cache)
            loaded, loading = self.loaded[model.path], 0.0
            if self.is_ollama:
                is_changed = self._loaded_with.setdefault(model.path, options) != options
                if is_changed or not (loaded.jobs or await self._is_in_memory(model, headers)):
                    # After the first time, the file comes from the board's page cache.
                    loading = costs.loading(self._disk_rate if is_new else None)
                    self._loaded_with[model.path], loaded.costs = options, costs
                    loaded.cache.clear()
            tokens = await asyncio.to_thread(
                request.tokens, model.vocabulary, model.system, has_template=model.has_template
            )
        context = min(filter(None, (options.get("num_ctx") or _OLLAMA_CONTEXT, model.shape.context)))
        reuses = not request.embeds and request.body.get("cache_prompt") is not False
        prompt = Prompt(
            tokens, max(1, len(tokens) if request.embeds else context), reuses, request.path, request.inputs
        )
        spread = self._board.spread_for(model.shape, threads)
        return Admission(
            model, loaded, prompt, loading, self._board.is_fitted_for(model.shape, threads), spread
        )

    async def _model(self, name: str, headers: Headers) -> Model | None:
        if name not in self._models:
            try:
                model = await (self._show(name, headers) if self.is_ollama else self._properties(headers))
            except UnreadableModel as error:
                self._models[name] = error
            else:
                if model is None:
                    return None
                self._models[name] = model
        if isinstance(known := self._models[name], UnreadableModel):
            raise UnreadableModel(str(known))
        return known

    async def _show(self, name: str, headers: Headers) -> Model | None:
        if (shown := await self._upstream.ask("/api/show", headers, {"model": name})) is None:
            return None
        found = re.search(r"^FROM (.+)$", str(shown.get("modelfile")), re.MULTILINE)
        model = await self._read(name, found[1] if found else None, self._facts["slots"])
        numbers = re.findall(r"^(num_ctx|num_thread) +(\d+)$", str(shown.get("parameters")), re.MULTILINE)
        model.options = {key: int(value) for key, value in numbers}
        model.system = str(shown.get("system") or "")
        model.has_template = str(shown.get("template") or "").strip() not in ("", "{{ .Prompt }}")
        return model

    async def _properties(self, headers: Headers) -> Model | None:
        if (properties := await self._upstream.ask("/props", headers)) is None:
            return None
        path = properties.get("model_path")
        name, slots = str(path).rpartition("/")[2], int(properties.get("total_slots") or 1)
        model = await self._read(name, None if path == "none" else path, slots)
        model.options = {"num_ctx": (properties.get("default_generation_settings") or {}).get("n_ctx", 0)}
        return model

    async def _read(self, name: str, path: str | None, slots: int) -> Model:
        if not path:
            raise UnreadableModel("the server does not say which file it is")
        # As the server sees it, in its container.
        seen = f"/proc/{self._facts['pid']}/{'root' if path.startswith('/') else 'cwd'}/{path}"

        def read() -> Model:
            header = read_header(seen)
            return Model(name, path, shape_of(header), Vocabulary(header), slots)

        return await asyncio.to_thread(read)

    async def _is_in_memory(self, model: Model, headers: Headers) -> bool:
        listed = (await self._upstream.ask("/api/ps", headers) or {}).get("models") or ()
        # Ollama lists a file under the name by which it was first asked for.
        names = {n for n, each in self._models.items() if isinstance(each, Model) and each.path == model.path}
        return not {_short(name) for name in names}.isdisjoint(_short(each["name"]) for each in listed)


def _short(name: str) -> str:
    return name.lower().removesuffix(":latest").rpartition("/")[2]
