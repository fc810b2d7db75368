"""The page of workers."""

from django.http import HttpResponse
from django.shortcuts import render

from runs.console.decorators import PageRequest, page
from runs.console.presenters.workers import roster
from runs.models.states import State


@page()
def workers(request: PageRequest) -> HttpResponse:
    posts = roster(request.user, request.visitor.workers)
    alive = [post for post in posts if post.status == "alive"]
    context = {
        "posts": posts,
        "alive": len(alive),
        "slots": sum(post.worker.slots for post in alive),
        "held": sum(len(post.holds) for post in alive),
        "queued": request.visitor.runs().filter(state=State.QUEUED).count(),
    }
    return render(request, "runsconsole/workers.html", context)
