import library
from smolagents import OpenAIModel, Tool, ToolCallingAgent


class GetLoan(Tool):
    name, description = library.TOOL["name"], library.TOOL["description"]
    inputs = {
        name: schema | {"description": "The loan's id."}
        for name, schema in library.TOOL["parameters"]["properties"].items()
    }
    output_type = "object"

    def forward(self, loan_id):
        return library.get_loan(loan_id)


def run_agent(question):
    model = OpenAIModel(library.MODEL)
    return ToolCallingAgent([GetLoan()], model, name="library", verbosity_level=-1).run(question)


library.main(run_agent)
