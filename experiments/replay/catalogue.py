"""Which scene draws which environment."""

from polyglue.environments.helicopter import Helicopter
from polyglue.environments.khepera import Khepera
from polyglue.environments.polyathlon import Polyathlon
from polyglue.experiments.replay.helicopter_scene import HelicopterScene
from polyglue.experiments.replay.khepera_scene import KheperaScene
from polyglue.experiments.replay.polyathlon_scenes import polyathlon_scene
from polyglue.experiments.replay.scene import Scene
from rlglue_bridge import Environment, PolyglueError


def scene_for(environment: Environment, name: str) -> Scene:
    """The scene of a bundled environment, or an error that names it `name`."""
    if isinstance(environment, Helicopter):
        return HelicopterScene(environment)
    if isinstance(environment, Khepera):
        return KheperaScene(environment)
    if not isinstance(environment, Polyathlon):
        raise PolyglueError(f"{name} cannot be drawn: only the bundled environments have pictures")
    if scene := polyathlon_scene(environment):
        return scene
    raise PolyglueError(f"{name} is a bandit: its episodes last one step, with nothing to draw")
