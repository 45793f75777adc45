"""GET /loop/projects: what there is to choose from when a task is added."""

from daemon.base.masking import mask
from daemon.plugin import AgentRunner, Context, Model, Request, Route
from sentinels.loop.settings import Settings


class ProjectView(Model):
    path: str
    check: str | None
    setup: str | None
    agent: str | None
    base: str | None


class Choices(Model):
    projects: list[ProjectView]
    agents: list[str]  # those that are on


def register(context: Context[Settings]) -> None:
    async def choices(request: Request) -> Choices:
        projects = [
            ProjectView(
                path=path,
                check=project.check and mask(project.check),
                setup=project.setup and mask(project.setup),
                agent=project.agent,
                base=project.base,
            )
            for path, project in context.settings.projects.items()
        ]
        return Choices(projects=projects, agents=sorted(context.providers(AgentRunner)))

    summary = "The projects that have settings, and the agents"
    context.route(Route("GET", "/loop/projects", choices, summary=summary, reply=Choices))
