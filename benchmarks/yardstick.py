"""An empty stock FastAPI endpoint, which every rate is measured against."""

from fastapi import FastAPI
from pydantic import BaseModel

app = FastAPI()


class Question(BaseModel):
    experiment: str
    unit_id: str


class Answer(BaseModel):
    experiment: str
    arm: str


@app.post("/choose")
async def choose(question: Question) -> Answer:
    return Answer(experiment=question.experiment, arm="a")
