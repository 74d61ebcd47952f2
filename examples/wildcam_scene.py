"""
What pooled training and IRM look at
====================================

Write one static page, after the "Scene" of Cloudera Fast Forward (2020): a random
sample of each camera's images, both heads' predictions, and the superpixels that LIME
finds behind each. It needs the data of ``wildcam.py``, and shares its features::

    pip install "skcausalrobust[examples]"
    python examples/wildcam_scene.py FOLDER --images 4 --output wildcam_output

Each image costs ``--perturbations`` passes through the ResNet: some 7 s on one core.
"""

import base64
import io
from functools import partial
from html import escape
from typing import Any

import numpy as np
import pandas as pd
from lime.lime_image import LimeImageExplainer
from PIL import Image
from skimage.segmentation import mark_boundaries, slic
from wildcam import Backbone, argument_parser, read_images, tune_heads

from skcausalrobust import with_environments

N_SHOWN = 5
PAGE = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>Scene: pooled training and IRM</title>
<style>
  body {{ font: 16px/1.45 system-ui, sans-serif; max-width: 1440px; margin: auto;
         padding: 1rem; color: #222; background: #fff }}
  p {{ max-width: 48rem }}
  .cards {{ display: grid; gap: 1.5rem;
           grid-template-columns: repeat(auto-fill, minmax(min(100%, 560px), 1fr)) }}
  article {{ display: grid; grid-template-columns: repeat(3, 1fr); gap: 4px }}
  figure {{ margin: 0 }}
  img {{ width: 100%; display: block }}
  figcaption {{ font-size: 14px }}
  .right {{ color: #0b6b3a }}
  .wrong {{ color: #b3261e; font-weight: 600 }}
</style>
<h1>What pooled training and IRM look at</h1>
<p>Two linear heads on the same frozen image features. Beside each image are the
superpixels, at most {n_shown}, that LIME finds to support each head's answer most. LIME
fits a local model to masked copies of the image. It describes the head, not the world,
and says little where its fit (R²) is low.</p>
<nav>{links}</nav>
{sections}
<footer><p>Images: iWildCam 2019 (Caltech Camera Traps), as selected by Cloudera Fast
Forward.</p></footer>
</html>
"""


def explain(
    image: np.ndarray, backbone: Backbone, heads: dict, n_perturbations: int, seed: int
) -> dict[str, tuple[np.ndarray, float]]:
    """Return each head's highlighted image, and the fit of LIME's local model."""
    seen: dict[int, np.ndarray] = {}

    def probabilities(head: Any, copies: np.ndarray) -> np.ndarray:
        # With one seed all heads get the same masked copies, so embed them once.
        key = hash(copies.tobytes())
        if key not in seen:
            seen[key] = backbone(copies)
        return head.predict_proba(seen[key])

    results = {}
    for name, head in heads.items():
        explanation = LimeImageExplainer(random_state=seed).explain_instance(
            image,
            partial(probabilities, head),
            top_labels=1,
            num_samples=n_perturbations,
            segmentation_fn=partial(slic, n_segments=40, start_label=0),
        )
        answer = explanation.top_labels[0]
        _, mask = explanation.get_image_and_mask(answer, num_features=N_SHOWN)
        dimmed = image / 255 * np.where(mask, 1, 0.35)[..., None]
        shown = (255 * mark_boundaries(dimmed, mask)).astype(np.uint8)
        results[name] = shown, explanation.score
    return results


def figure(image: np.ndarray, caption: str, alt: str, style: str = "") -> str:
    jpeg = io.BytesIO()
    Image.fromarray(image).save(jpeg, "JPEG", quality=85)
    source = "data:image/jpeg;base64," + base64.b64encode(jpeg.getvalue()).decode()
    return (
        f'<figure><img src="{source}" alt="{escape(alt)}">'
        f'<figcaption class="{style}">{escape(caption)}</figcaption></figure>'
    )


def card(row: pd.Series, image: np.ndarray, explanations: dict[str, Any]) -> str:
    figures = [figure(image, f"Label: {row['label']}", row["file"])]
    for name, (shown, fit) in explanations.items():
        verdict = "right" if row[name] == row["label"] else "wrong"
        caption = f"{name}: {row[name]}, {row[f'{name} probability']:.0%} ({verdict})"
        figures.append(
            figure(shown, f"{caption}. R² {fit:.2f}", f"What {name} uses", verdict)
        )
    return f"<article>{''.join(figures)}</article>"


def section(rows: pd.DataFrame, names: list[str], cards: list[str]) -> str:
    camera = escape(str(rows["camera"].iloc[0]))
    seen = "seen in training" if rows["split"].iloc[0] == "train" else "new"
    scores = ", ".join(f"{n} {(rows[n] == rows['label']).mean():.0%}" for n in names)
    return (
        f'<section id="camera-{camera}"><h2>Camera {camera}: {seen}</h2>'
        f"<p>Accuracy on its {len(rows)} images: {scores}.</p>"
        f'<div class="cards">{"".join(cards)}</div></section>'
    )


def main() -> None:
    parser = argument_parser("Write a page of predictions and LIME explanations.")
    parser.add_argument("--images", type=int, default=4, help="from each camera")
    parser.add_argument("--perturbations", type=int, default=300, help="of each image")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if args.images < 1 or args.perturbations < 2:
        parser.error("--images must be at least 1, and --perturbations at least 2")
    args.output.mkdir(parents=True, exist_ok=True)
    table, images = read_images(args.data)
    backbone = Backbone(args.model)
    features = backbone.cached(images, args.output)
    train = (table["split"] == "train").to_numpy()
    y = with_environments(table["label"], table["camera"])[train]
    heads = tune_heads(features[train], y)
    for name, head in heads.items():
        table[name] = head.fit(features[train], y).predict(features)
        table[f"{name} probability"] = head.predict_proba(features).max(axis=1)

    links, sections = [], []
    for camera, rows in table.groupby("camera"):
        sample = rows.sample(min(args.images, len(rows)), random_state=args.seed)
        cards = []
        for at in sample.index:
            print("Explaining", table.loc[at, "file"], flush=True)
            found = explain(images[at], backbone, heads, args.perturbations, args.seed)
            cards.append(card(table.loc[at], images[at], found))
        label = escape(str(camera))
        links.append(f'<a href="#camera-{label}">Camera {label}</a>')
        sections.append(section(rows, list(heads), cards))
    page = PAGE.format(
        n_shown=N_SHOWN, links=" · ".join(links), sections="\n".join(sections)
    )
    (args.output / "scene.html").write_text(page, encoding="utf-8")
    print("Wrote", args.output / "scene.html")


if __name__ == "__main__":
    main()
