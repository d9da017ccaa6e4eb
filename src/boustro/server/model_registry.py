"""The loaded models, by name and by language pair. A request cannot reach any other model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from boustro.errors import BoustroError
from boustro.model_io.neural import NeuralBundle
from boustro.server.config import ServerOptions
from boustro.server.languages import get_base_language, get_long_code, normalize_language
from boustro.translation.task_languages import Languages, resolve_task_languages
from boustro.translation.translator import Translator


@dataclass(frozen=True)
class ServedModel:
    """A translator, configured for one language pair. The languages are LibreTranslate's short codes."""

    name: str
    translator: Translator
    source_lang: str | None
    target_lang: str | None
    options: Mapping[str, Any] = field(default_factory=dict)  # the translation options that select the pair

    @property
    def source_tag(self) -> str | None:
        """The source language as a BCP 47 tag."""
        return self.source_lang and get_long_code(self.source_lang)

    @property
    def target_tag(self) -> str | None:
        return self.target_lang and get_long_code(self.target_lang)

    def list_translation_tasks(self) -> list[ServedModel]:
        """Return this model configured for each translation task in its generation config."""
        bundle = self.translator.bundle
        prefixes = bundle.generation_config.task_configs if isinstance(bundle, NeuralBundle) else ()
        return [self.select_task(prefix) for prefix in prefixes if all(_parse_languages(prefix))]

    def select_task(self, prefix: str) -> ServedModel:
        """Return this model configured with the task `prefix`, and with the languages that it names."""
        model = replace(self, options={"prefix": prefix})
        source_lang, target_lang = _parse_languages(prefix)
        if source_lang and target_lang:
            return replace(
                model,
                source_lang=normalize_language(source_lang),
                target_lang=normalize_language(target_lang),
            )
        return model


def _parse_languages(prefix: str) -> Languages:
    return resolve_task_languages(prefix.strip(), (None, None))


class ModelRegistry:
    """The models of a server. If several translate the same language pair, the first one serves it."""

    def __init__(self, translators: Mapping[str, Translator], options: ServerOptions) -> None:
        self.models_by_name: dict[str, ServedModel] = {}
        self.models_by_pair: dict[tuple[str, str], ServedModel] = {}
        for name, translator in translators.items():
            translator.hides_matches = options.is_public  # every route gets its translator from here
            source_lang = translator.bundle.source_lang or options.source_lang
            target_lang = translator.bundle.target_lang or options.target_lang
            model = ServedModel(
                name,
                translator,
                source_lang and normalize_language(source_lang),
                target_lang and normalize_language(target_lang),
            )
            self.models_by_name[name] = model
            for task in (model, *model.list_translation_tasks()):
                if task.source_lang and task.target_lang and task.source_lang != task.target_lang:
                    self.models_by_pair.setdefault((task.source_lang, task.target_lang), task)
        self.languages = list(dict.fromkeys(code for pair in self.models_by_pair for code in pair))

    def get_model(self, name: str | None) -> ServedModel:
        """Return the model called `name`, or the first model if `name` is `None`."""
        if name is None:
            return next(iter(self.models_by_name.values()))
        if name not in self.models_by_name:
            raise BoustroError(
                f"There is no model {name[:100]!r}. Use one of: {', '.join(self.models_by_name)}."
            )
        return self.models_by_name[name]

    def get_model_for_pair(self, source_lang: str, target_lang: str) -> ServedModel | None:
        """Return the model for a language pair, or `None` if both are the same known language."""
        if model := self._find_model(source_lang, target_lang):
            return model
        is_known = get_base_language(source_lang) in map(get_base_language, self.languages)
        if source_lang == target_lang and is_known:
            return None
        pairs = ", ".join(f"{source} to {target}" for source, target in self.models_by_pair)
        raise BoustroError(
            f"No model on this server translates {source_lang[:40]} to {target_lang[:40]}. "
            f"Its language pairs: {pairs or 'none, so specify `model` instead'}."
        )

    def list_source_languages(self, target_lang: str) -> list[str]:
        return [source_lang for source_lang in self.languages if self._find_model(source_lang, target_lang)]

    def _find_model(self, source_lang: str, target_lang: str) -> ServedModel | None:
        """Prefer an exact match, and otherwise accept any variant of the source language.

        The target must match exactly, except that `pb` serves `pt`: some clients cannot name the region.
        """
        if source_lang == target_lang:
            return None
        if model := self.models_by_pair.get((source_lang, target_lang)):
            return model
        for (model_source, model_target), model in self.models_by_pair.items():
            is_target_match = model_target == target_lang or (model_target, target_lang) == ("pb", "pt")
            if is_target_match and get_base_language(model_source) == get_base_language(source_lang):
                return model
        return None
